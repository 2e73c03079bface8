"""The reader and writer options that several commands share. `make_options` gathers them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import CodecError

if TYPE_CHECKING:
    from ..formats import Options

NAMES = "spacy, text, conll, jsonl, prodigy, doccano, hf, squad, oneie, tsv or csv"


def _option(flag: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, help=help, metavar=metavar)


Format = Annotated[
    str | None, _option("--format", f"The input's format, if the guess is wrong: {NAMES}.", "NAME")
]
OutputFormat = Annotated[
    str | None, _option("--output-format", "The output's format, if not its extension's.", "NAME")
]
Encoding = Annotated[
    str | None, _option("--encoding", "The input's encoding, if not UTF-8 or UTF-16.", "NAME")
]
LabelNames = Annotated[
    str | None,
    _option("--label-names", "What integer tags stand for: O,B-PER,... or a file of them.", "LIST"),
]
Fields = Annotated[
    str | None,
    _option("--fields", "The text fields: premise,hypothesis, or 1,2 with no header.", "LIST"),
]
TagColumn = Annotated[
    int | None, _option("--tag-column", "CoNLL's column of tags, from 1; 0 for none.", "N")
]
SpansKey = Annotated[
    str | None, _option("--spans-key", "Read JSON spans into this span group, not ents.", "KEY")
]
Scheme = Annotated[
    str | None, _option("--scheme", "The tags to write: iob2, iob1, bioes, biluo or io.", "NAME")
]
SkipInvalid = Annotated[
    bool, _option("--skip-invalid", "List broken records and go on without them.")
]


def make_options(
    *, label_names: str | None = None, fields: str | None = None, **others: Any
) -> "Options":
    """`formats.Options` from the values as typed."""
    from ..formats import Options

    if label_names and "," not in label_names and Path(label_names).is_file():
        listed = Path(label_names).read_text(encoding="utf-8-sig", errors="replace")
        label_names = ",".join(listed.strip().splitlines())
    return Options(label_names=split(label_names), fields=split(fields), **others)


def split(listed: str | None) -> tuple[str, ...] | None:
    return tuple(item.strip() for item in listed.split(",")) if listed else None


def renames(listed: str | None) -> dict[str, str]:
    pairs = [[side.strip() for side in item.split("=")] for item in split(listed) or () if item]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise CodecError(f"Cannot read --rename {listed!r}. Write it as PERSON=PER,GPE=LOC.")
    return dict(pairs)
