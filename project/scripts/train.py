"""`spacy train CONFIG ...`, scoring at least five times.

spaCy scores at its first step and not at its last, so a short run's best model would be untrained.
"""

import subprocess
import sys
from math import ceil
from typing import Any

from spacy.tokens import DocBin
from spacy.util import load_config


def frequency(training: dict[str, Any], records: int) -> int:
    """The config's own, unless it counts epochs and sentences, and they come to few steps."""
    asked, epochs = training.get("eval_frequency", 200), training.get("max_epochs", 0)
    batcher = training.get("batcher", {})
    by_sentences = batcher.get("@batchers") == "spacy.batch_by_sequence.v1"
    if epochs < 1 or not by_sentences or not isinstance(batcher["size"], int):
        return asked
    steps = ceil(records / batcher["size"]) * epochs
    return max(1, min(asked, steps // 5))


def main(config: str, *options: str) -> int:
    records = len(DocBin().from_disk(options[options.index("--paths.train") + 1]))
    steps = frequency(load_config(config)["training"], records)
    command = ["spacy", "train", config, *options, "--training.eval_frequency", str(steps)]
    return subprocess.run([sys.executable, "-m", *command]).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
