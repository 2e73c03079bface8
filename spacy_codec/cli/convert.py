"""`spacy-codec convert`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ..errors import CodecError, log
from ..files.writing import replacing
from .options import Converting, named

if TYPE_CHECKING:
    from spacy.tokens import Doc


def convert(
    source: Annotated[Path, Argument(help="The file to read.")],
    output: Annotated[Path, Argument(help="The file to write. Its extension gives the format.")],
    *,
    lang: Annotated[
        str, named("The language, to tokenise raw text.", "LANG", "--lang", "--from")
    ] = "xx",
    incomplete: Annotated[
        Literal["mark", "drop", "keep"],
        Option(
            help="What to do with a record that is not fully annotated: mark the gaps (or drop it, "
            "if the format cannot), drop it, or keep it as if they held no entity."
        ),
    ] = "mark",
    files: Converting,
) -> None:
    """Change a corpus's format, without translating it.

    \b
    Example:
      spacy-codec convert train.conll train.spacy
    """
    from .. import formats
    from ..pipeline.extensions import missing_of

    options = files.options()
    name = formats.guess(output, replace(options, format=files.output_format), writing=True)
    counts = {"read": 0, "left out": 0, "skipped": 0}

    def skip(error: CodecError) -> None:
        counts["skipped"] += 1
        log(f"Skipped {error}")

    def counted(docs: Iterable["Doc"]) -> Iterator["Doc"]:
        for doc in docs:
            counts["read"] += 1
            has_gaps = incomplete != "mark" and missing_of(doc)
            if has_gaps and incomplete == "drop":
                counts["left out"] += 1
                continue
            if has_gaps:
                doc.set_ents(list(doc.ents), default="outside")
            yield doc
        if not counts["read"]:
            raise CodecError(f"{source} has no valid records. Check the file and its --format.")

    docs = formats.read(source, lang, options, skip if files.skip_invalid else None)
    with replacing(output, "conversion", source, *formats.companions(source, options)) as draft:
        unwritable = formats.write(counted(docs), draft, replace(options, format=name))
        counts["left out"] += unwritable
        if not (written := counts["read"] - counts["left out"]):
            raise CodecError(
                f"No record of {source} is fully annotated. Write .spacy, .jsonl or .conll, which "
                "can mark the gaps, or add --incomplete keep if they hold no entity."
            )
    others = "".join(
        f", and {how} {counts[how]:,}" for how in ("left out", "skipped") if counts[how]
    )
    noun = "record" if written == 1 else "records"
    log(f"Wrote {written:,} {noun} to {output}{others}.")
