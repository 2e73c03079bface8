"""`spacy-codec evaluate`."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..errors import CodecError
from .options import Reading, items, named, renames, split
from .train import Given

if TYPE_CHECKING:
    from spacy.tokens import Doc

    from ..formats import Options

TITLES = {"classes": "Class", "relations": "Relation", "arguments": "Role"}


def evaluate(
    predicted: Annotated[Path, Argument(help="A file of predictions, or a model to run.")],
    gold: Annotated[Path, Argument(help="The same texts with the right labels, in any format.")],
    *,
    against: Annotated[Path | None, named("Another file or model to compare with.", "PATH")] = None,
    given: Given = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    labels: Annotated[str | None, named("Score only these, after renaming.", "LIST")] = None,
    rename: Annotated[str | None, named("In both files: OTH=MISC,GPE=LOC.", "LIST")] = None,
    spans: Annotated[str | None, named("Score only these groups, such as ents.", "LIST")] = None,
    samples: Annotated[int, named("For the interval, or 0.", "N", min=0, max=100_000)] = 1000,
    seed: Annotated[int, named("The bootstrap's seed.", "N", min=0)] = 0,
    device: Annotated[str, named("For a model: auto, cpu, cuda, cuda:N or mps.")] = "auto",
    gold_format: Annotated[str | None, named("GOLD's format, if the guess is wrong.")] = None,
    reading: Reading,
) -> None:
    """Score spans, classes, relations and answers against gold ones, each by its usual measure.

    \b
    Examples:
      spacy-codec evaluate predicted.conll gold.conll
      spacy-codec evaluate tagger gold.conll --against other-tagger
    """
    from .. import evaluation, formats
    from ..formats import unreviewed

    options = reading.options()
    gold_docs = list(formats.read(gold, "xx", replace(options, format=gold_format)))
    marked = (
        doc for doc in gold_docs if unreviewed.has_mark(doc) and unreviewed.is_unreviewed(doc)
    )
    if not options.suggestions and (count := sum(1 for _ in marked)):
        raise CodecError(
            f"{count:,} records of {gold} hold a model's labels, which nobody has reviewed. Name "
            "gold labels last. To measure how far two models agree, add --suggestions."
        )
    run = partial(_predictions, gold=gold_docs, given=items(given), device=device, options=options)
    docs, given_groups = run(predicted)
    scores = evaluation.evaluate(
        docs,
        gold_docs,
        against=run(against)[0] if against else None,
        given=given_groups,
        labels=split(labels),
        rename=renames(rename),
        groups=split(spans),
        samples=samples,
        seed=seed,
        settings=_settings(predicted),
    )
    if not evaluation.main_scores(scores):
        raise CodecError(
            f"{gold} has no spans to score, and no other labels that {predicted} has too. Check "
            "the files, --labels and --spans."
        )
    print(json.dumps(scores, indent=2, ensure_ascii=False) if as_json else _report(scores))


def _predictions(
    path: Path, gold: "list[Doc]", given: list[str], device: str, options: "Options"
) -> "tuple[Iterable[Doc], set[str]]":
    """Return a file's Docs or a model's predictions, and the span groups that were given to it."""
    from .. import formats
    from ..training import labelling

    name = path.as_posix()
    is_hugging_face = name.startswith("hf:") and not path.exists()
    if not (is_hugging_face or labelling.is_pipeline(name)):
        return formats.read(path, "xx", replace(options, suggestions=True)), set(given)
    nlp = labelling.load_model(name, device)
    groups = {*given, *(group for doc in gold for group in labelling.given_groups(nlp, doc))}
    return labelling.predictions(nlp, gold, given), groups


def _settings(predicted: Path) -> dict[str, Any]:
    """Return the settings of the run that wrote a file, with the models that it really used."""
    from ..evaluation import MODEL_KEYS

    path = Path(f"{predicted}.manifest.json")
    if not path.is_file():
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        keys = MODEL_KEYS if "models" in manifest else ()
        return {
            **manifest.get("settings", {}),
            **{key: manifest["models"].get(key) for key in keys},
        }
    except (ValueError, TypeError, AttributeError):
        raise CodecError(f"{path} is not a run's manifest. Remove or rename it.") from None


def _report(scores: dict[str, Any]) -> str:
    from ..evaluation import main_scores
    from ..training.provenance import MEASURES

    main, lines, last = main_scores(scores), [], []
    if "spans" in main:
        errors = ", ".join(f"{count} {kind}" for kind, count in scores["errors"].items())
        lines += [*_table("", scores), f"Errors: {errors}"]
    if confidence := scores["confidence"]:
        lines += [f"Calibration error: {confidence['calibration_error']:.3f}", ""]
        lines += ["Min. score  Coverage  Precision"]
        lines += [
            f"{row['min_score']:10.4f}  {row['coverage']:8.1f}  {row['precision']:9.1f}"
            for row in confidence["coverage"]
        ]
    for task, score in main.items():
        task_scores = scores.get(task, scores)
        if task in TITLES:
            lines += ["", *_table(TITLES[task], task_scores)]
        name = "F1" if task == "spans" else MEASURES[task][0].upper() + MEASURES[task][1:]
        more = f", mean F1 of the labels {task_scores['macro_f1']:.1f}" if task in TITLES else ""
        more += f", exact match {task_scores['exact_match']:.1f}" if task == "answers" else ""
        last.append(f"{name} = {score:.1f}{_interval(task_scores)}{more}")
    for task, task_scores in scores.get("comparison", {}).items():
        lead = f"{task_scores['difference']:+.1f}{_interval(task_scores, '+')}"
        last.append(f"Against the other's {MEASURES[task]} of {task_scores['against']:.1f}: {lead}")
    return "\n".join([*lines, "", *last]).lstrip("\n") + f" {scores['signature']}"


def _table(title: str, scores: dict[str, Any]) -> list[str]:
    rows = [*scores["labels"].items(), ("Overall", scores)]
    width = max(len(label) for label in (title, *dict(rows)))
    lines = [f"{title:{width}}  Precision  Recall      F1    Gold"]
    for label, row in rows:
        cells = "{precision:9.1f}  {recall:6.1f}  {f1:6.1f}  {gold:6}".format_map(row)
        lines.append(f"{label:{width}}  {cells}")
    return [*lines, ""]


def _interval(scores: dict[str, Any], sign: str = "") -> str:
    edges = [f"{edge:{sign}.1f}" for edge in scores["interval"] or ()]
    return f" (95%: {' to '.join(edges)})" if edges else ""
