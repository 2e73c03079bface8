"""`spacy-codec evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import CodecError
from . import format_options as shared


def evaluate(
    predicted: Annotated[Path, Argument(help="The spans to score.")],
    gold: Annotated[Path, Argument(help="The same texts with the right spans, in any format.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    labels: Annotated[
        str | None, Option(help="Score only these, after renaming: PER,LOC.", metavar="LIST")
    ] = None,
    rename: Annotated[
        str | None, Option(help="New labels in both files: OTH=MISC,GPE=LOC.", metavar="LIST")
    ] = None,
    spans: Annotated[
        str | None, Option(help="Score only these span groups, such as ents.", metavar="LIST")
    ] = None,
    samples: Annotated[
        int, Option(help="Bootstrap samples; 0 for no interval.", metavar="N", min=0, max=100_000)
    ] = 1000,
    seed: Annotated[int, Option(help="The bootstrap's seed.", metavar="N", min=0)] = 0,
    format: shared.Format = None,
    gold_format: Annotated[
        str | None, Option(help="The gold file's format, if the guess is wrong.", metavar="NAME")
    ] = None,
    encoding: shared.Encoding = None,
    label_names: shared.LabelNames = None,
    fields: shared.Fields = None,
    tag_column: shared.TagColumn = None,
) -> None:
    """Score spans against gold ones: exact-span precision, recall and F1."""
    from .. import evaluation, formats

    options = shared.make_options(
        encoding=encoding, label_names=label_names, fields=fields, tag_column=tag_column
    )
    scores = evaluation.evaluate(
        formats.read(predicted, "xx", replace(options, format=format)),
        formats.read(gold, "xx", replace(options, format=gold_format)),
        labels=shared.split(labels),
        rename=shared.renames(rename),
        groups=shared.split(spans),
        samples=samples,
        seed=seed,
        settings=_settings(predicted),
    )
    if not scores["gold"]:
        raise CodecError(f"{gold} has no spans to score. Check the file, --labels and --spans.")
    print(json.dumps(scores, indent=2, ensure_ascii=False) if as_json else _table(scores))


def _settings(predicted: Path) -> dict[str, Any]:
    path = Path(f"{predicted}.manifest.json")
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()).get("settings", {}))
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
