"""Warn of a sample. For a language that has none, make it by translating an English one."""

import subprocess
import sys
from pathlib import Path

SAMPLES, STAND_INS = Path("project/samples"), Path("output/stand-ins")
REMEDY = "Name a file of your own in project.yml."


def main(english: str, sample: str, lang: str, model: str) -> None:
    folder = Path(sample).parent
    if folder == STAND_INS and not Path(sample).exists():
        command = ["spacy_codec", "project", english, sample, "--to", lang, "--model", model]
        if subprocess.run([sys.executable, "-m", *command]).returncode:
            sys.exit(f"Could not make {sample}. {REMEDY}")
    if folder in (SAMPLES, STAND_INS):
        print(
            f"Warning: A model wrote {sample}, only to let the workflow run. Scores from it mean "
            f"nothing. {REMEDY}",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
