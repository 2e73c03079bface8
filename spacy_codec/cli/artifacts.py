"""`spacy-codec artifacts`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import CodecError
from ..files.writing import refuse_overwriting, replacing
from .options import From, Reading, named, renames, split


def artifacts(
    original: Annotated[Path, Argument(help="The corpus before translation.")],
    translated: Annotated[Path, Argument(help="The corpus after it, in any format.")],
    *,
    source_lang: From = "en",
    to: Annotated[str | None, named("The translation's language, if another.", "LANG")] = None,
    label: Annotated[str | None, named("The column of classes, if the guess is wrong.")] = None,
    negations: Annotated[str | None, named("The negation words of both files.", "LIST")] = None,
    predictions: Annotated[
        Path | None, named("Each record's predicted class or scores.", "FILE")
    ] = None,
    subset: Annotated[str | None, named("Break the accuracy down by this column.")] = None,
    rename: Annotated[str | None, named("Rename classes to match: LABEL_0=no.", "LIST")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the tables as JSON.")] = False,
    report: Annotated[Path | None, named("Also write an HTML page of plots.", "FILE")] = None,
    reading: Reading,
) -> None:
    """Show what translation changed: word overlap, length, variety, negation and spans.

    \b
    Example:
      spacy-codec artifacts train.jsonl train.bt.jsonl
    """
    from .. import formats
    from ..artifacts import NEGATIONS, Profile, compare, score
    from ..languages import short
    from ..report.tables import as_text, write_page

    if subset and not predictions:
        raise CodecError("--subset divides the accuracy of --predictions. Give those too.")
    refuse_overwriting(
        [*filter(None, (original, translated, predictions))], [report] if report else []
    )
    options = reading.options()

    def profile(path: Path, lang: str, subset: str | None = None) -> Profile:
        words = split(negations) or NEGATIONS.get(short(lang), "").split()
        found = Profile(formats.read(path, lang, options), words, label, subset)
        if not found.labels:
            raise CodecError(f"{path} has no records. Check the file and its --format.")
        return found

    before, after = profile(original, source_lang), profile(translated, to or source_lang, subset)
    tables = compare(before, after)
    if predictions:
        is_list = formats.guess(predictions) == "text"
        docs = formats.read(
            predictions, "xx", formats.Options() if is_list else replace(options, suggestions=True)
        )
        tables |= score(after, docs, renames(rename))
    if report:
        with replacing(report, "page of plots") as draft:
            write_page(tables, f"From {original.name} to {translated.name}", draft)
    print(json.dumps(tables, indent=2, ensure_ascii=False) if as_json else as_text(tables))
