"""`spacy-codec artifacts`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import CodecError
from . import format_options as shared


def artifacts(
    original: Annotated[Path, Argument(help="The corpus before translation.")],
    translated: Annotated[Path, Argument(help="The corpus after it, in any format.")],
    source_lang: Annotated[
        str, Option("--from", help="The original's language.", metavar="LANG")
    ] = "en",
    to: Annotated[
        str | None, Option(help="The translation's language, if another.", metavar="LANG")
    ] = None,
    label: Annotated[
        str | None, Option(help="The column of classes, if the guess is wrong.", metavar="NAME")
    ] = None,
    negations: Annotated[
        str | None, Option(help="The negation words of both files.", metavar="LIST")
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="A class or scores for each translated record.", metavar="FILE")
    ] = None,
    subset: Annotated[
        str | None, Option(help="Give the accuracy by this column's values.", metavar="NAME")
    ] = None,
    rename: Annotated[
        str | None, Option(help="Match predicted and true classes: LABEL_0=no.", metavar="LIST")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the tables as JSON.")] = False,
    report: Annotated[
        Path | None, Option(help="Also write an HTML page of plots.", metavar="FILE")
    ] = None,
    format: shared.Format = None,
    encoding: shared.Encoding = None,
    label_names: shared.LabelNames = None,
    fields: shared.Fields = None,
    tag_column: shared.TagColumn = None,
) -> None:
    """Show what translation changed: word overlap, length, variety, negation and spans."""
    from .. import formats
    from ..artifacts import NEGATIONS, Profile, compare, score
    from ..models.languages import short
    from ..report.tables import as_text, write_page

    if subset and not predictions:
        raise CodecError("--subset divides the accuracy of --predictions. Give those too.")
    for path in filter(None, (original, translated, predictions)):
        if report and report.exists() and path.exists() and report.samefile(path):
            raise CodecError(f"Writing {report} would change the input {path}. Write elsewhere.")
    options = shared.make_options(
        format=format,
        encoding=encoding,
        label_names=label_names,
        fields=fields,
        tag_column=tag_column,
    )

    def profile(path: Path, lang: str, subset: str | None = None) -> Profile:
        words = shared.split(negations) or NEGATIONS.get(short(lang), "").split()
        found = Profile(formats.read(path, lang, options), words, label, subset)
        if not found.labels:
            raise CodecError(f"{path} has no records. Check the file and its --format.")
        return found

    before, after = profile(original, source_lang), profile(translated, to or source_lang, subset)
    tables = compare(before, after)
    if predictions:
        is_list = formats.guess(predictions) == "text"
        docs = formats.read(predictions, "xx", formats.Options() if is_list else options)
        tables |= score(after, docs, shared.renames(rename))
    if report:
        write_page(tables, f"From {original.name} to {translated.name}", report)
    print(json.dumps(tables, indent=2, ensure_ascii=False) if as_json else as_text(tables))
