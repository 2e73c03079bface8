"""Running `spacy-codec` as a user does. A step whose output exists is skipped."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from resource import struct_rusage
from typing import Any


def codec(*arguments: object, output: Path) -> Path:
    """Run a command that writes `output`, and note its time and peak memory beside that."""
    if not cost_file(output).exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        command, started = [sys.executable, "-m", "spacy_codec", *map(str, arguments)], time.time()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        if status:
            sys.exit(f"This failed: {' '.join(command)}")
        seconds = {"wall": time.time() - started, "cpu": usage.ru_utime + usage.ru_stime}
        cost_file(output).write_text(json.dumps(seconds | {"gigabytes": peak_gigabytes(usage)}))
    return output


def peak_gigabytes(usage: struct_rusage) -> float:
    """Return a process's peak memory. macOS reports it in bytes, and Linux in kibibytes."""
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def cost_file(output: Path) -> Path:
    return output.with_name(f"{output.name}.cost.json")


def cost(output: Path) -> str:
    """Return the minutes of one core, and the memory, that making `output` took."""
    found = json.loads(cost_file(output).read_bytes())
    return f"{found['cpu'] / 60:.0f} core minutes, {found['gigabytes']:.1f} GB"


def project(source: Path, output: Path, lang: str, *options: object) -> Path:
    return codec("project", source, output, "--to", lang, *options, output=output)


def project_onto(source: Path, onto: Path, output: Path, lang: str, *options: object) -> Path:
    """Project onto a given translation, with no translation model."""
    return project(source, output, lang, "--onto", onto, "--evidence", "lexicon,encoder", *options)


def train(corpora: list[Path], output: Path, lang: str, *options: object) -> Path:
    return codec("train", *corpora, output, "--lang", lang, *options, output=output)


def evaluate(predicted: Path, gold: Path, *options: str) -> dict[str, Any]:
    """Return what `evaluate --json` prints. It is kept beside the predictions or the model."""
    name = ".".join([predicted.name, gold.parent.name, gold.stem, *(x.strip("-") for x in options)])
    if not (kept := predicted.with_name(f"{name}.scores.json")).exists():
        command = [sys.executable, "-m", "spacy_codec", "evaluate", predicted, gold, "--json"]
        kept.write_bytes(subprocess.check_output([*command, *options]))
    return json.loads(kept.read_bytes())
