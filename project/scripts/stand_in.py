"""Make a sample for a language that has none, by translating an English one."""

import subprocess
import sys
from pathlib import Path

STAND_INS = Path("output/stand-ins")


def main(english: str, sample: str, lang: str, model: str) -> None:
    if Path(sample).parent != STAND_INS:
        return
    command = ["spacy_codec", "project", english, sample, "--to", lang, "--model", model]
    if not Path(sample).exists() and subprocess.run([sys.executable, "-m", *command]).returncode:
        sys.exit(f"Could not make {sample}. Name a file of your own in project.yml.")
    print(
        f"Warning: {sample} is a machine translation that only lets the workflow run. Scores from "
        "it mean nothing. Name a file of your own in project.yml.",
        file=sys.stderr,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
