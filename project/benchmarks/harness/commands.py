"""Running `spacy-codec` as a user does. A step whose output exists is skipped."""

import json
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

from harness.timing import alone, timed
from harness.timing import peak_gigabytes as peak_gigabytes
from spacy_codec.cli import make_app


def codec(*arguments: object, output: Path) -> Path:
    """Run a command that writes `output`, and note its time and peak memory beside that."""
    if not cost_file(output).exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        printed, row = alone(_run, list(map(str, arguments)))
        print(printed, end="")
        measured = {"wall": row["seconds"], "cpu": row["cpu"], "gigabytes": float(row["memory"])}
        cost_file(output).write_text(json.dumps(measured))
    return output


def _run(arguments: list[str]) -> tuple[str, dict[str, Any]]:
    """Run a command in this process. Return what it printed, and its time and memory."""
    with redirect_stdout(StringIO()) as printed:
        status, row = timed(lambda: make_app()(arguments, standalone_mode=False))
    if status:
        sys.exit(f"This failed: spacy-codec {' '.join(arguments)}")
    return printed.getvalue(), row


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
        printed, _ = alone(_run, ["evaluate", str(predicted), str(gold), "--json", *options])
        kept.write_text(printed, "utf-8")
    return json.loads(kept.read_bytes())
