"""`spacy-codec evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import CodecError
from .options import Reading, named, renames, split


def evaluate(
    predicted: Annotated[Path, Argument(help="The spans to score.")],
    gold: Annotated[Path, Argument(help="The same texts with the right spans, in any format.")],
    *,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    labels: Annotated[str | None, named("Score only these, after renaming.", "LIST")] = None,
    rename: Annotated[str | None, named("In both files: OTH=MISC,GPE=LOC.", "LIST")] = None,
    spans: Annotated[str | None, named("Score only these groups, such as ents.", "LIST")] = None,
    samples: Annotated[int, named("For the interval, or 0.", "N", min=0, max=100_000)] = 1000,
    seed: Annotated[int, named("The bootstrap's seed.", "N", min=0)] = 0,
    gold_format: Annotated[str | None, named("GOLD's format, if the guess is wrong.")] = None,
    reading: Reading,
) -> None:
    """Score spans against gold ones: exact-span precision, recall and F1."""
    from .. import evaluation, formats

    options = reading.options()
    scores = evaluation.evaluate(
        formats.read(predicted, "xx", replace(options, suggestions=True)),
        formats.read(gold, "xx", replace(options, format=gold_format)),
        labels=split(labels),
        rename=renames(rename),
        groups=split(spans),
        samples=samples,
        seed=seed,
        settings=_settings(predicted),
    )
    if not scores["gold"]:
        raise CodecError(f"{gold} has no spans to score. Check the file, --labels and --spans.")
    print(json.dumps(scores, indent=2, ensure_ascii=False) if as_json else _table(scores))


def _settings(predicted: Path) -> dict[str, Any]:
    """What the run was asked for, but with the models and evidence that it really used."""
    from ..evaluation import RAN

    path = Path(f"{predicted}.manifest.json")
    if not path.is_file():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        ran = {key: manifest["models"].get(key) for key in RAN} if "models" in manifest else {}
        return {**manifest.get("settings", {}), **ran}
    except (ValueError, TypeError, AttributeError):
        raise CodecError(f"{path} is not a run's manifest. Remove or rename it.") from None


def _table(scores: dict[str, Any]) -> str:
    rows = [*scores["labels"].items(), ("Overall", scores)]
    width = max(len(label) for label, _ in rows)
    lines = [f"{'':{width}}  Precision  Recall      F1    Gold"]
    lines += [
        f"{label:{width}}  {s['precision']:9.1f}  {s['recall']:6.1f}  {s['f1']:6.1f}  {s['gold']:6}"
        for label, s in rows
    ]
    lines += ["", "Errors: " + ", ".join(f"{n} {kind}" for kind, n in scores["errors"].items())]
    if confidence := scores["confidence"]:
        lines += [f"Calibration error: {confidence['calibration_error']:.3f}", ""]
        lines += ["Min. score  Coverage  Precision"]
        lines += [
            f"{row['min_score']:10.4f}  {row['coverage']:8.1f}  {row['precision']:9.1f}"
            for row in confidence["coverage"]
        ]
    interval = " (95%: {:.1f} to {:.1f})".format(*scores["interval"]) if scores["interval"] else ""
    return "\n".join([*lines, "", f"F1 = {scores['f1']:.1f}{interval} {scores['signature']}"])
