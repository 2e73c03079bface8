"""`spacy train CONFIG ...`, scoring at least five times.

spaCy scores at its first step and not at its last, so a short run's best model would be untrained.
"""

import subprocess
import sys
from math import ceil

from spacy.tokens import DocBin
from spacy.util import load_config

BATCH = 16  # Sentences, in both configs.


def main(config: str, *options: str) -> int:
    records = len(DocBin().from_disk(options[options.index("--paths.train") + 1]))
    training = load_config(config)["training"]
    total = ceil(records / BATCH) * max(training.get("max_epochs", 0), 1)
    steps = max(1, min(training.get("eval_frequency", 200), total // 5))
    command = ["spacy", "train", config, *options, "--training.eval_frequency", str(steps)]
    return subprocess.run([sys.executable, "-m", *command]).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
