"""spaCy's own format: a `.spacy` file, or a folder of them."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from spacy.tokens import Doc
from srsly.msgpack import UnpackException

from ...errors import CodecError
from ...pipeline import packing
from ...records.record import ENTS, CharSpan
from .. import files, records
from ..files import Entry
from ..options import Options


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    found = sorted(path.rglob("*.spacy")) if path.is_dir() else [path]
    # Skip hidden files, as `spacy train` does.
    parts = [
        part
        for part in found
        if part.is_file() and not any(name[0] == "." for name in part.relative_to(path).parts)
    ]
    if not parts:
        raise CodecError("The folder has no .spacy files, nor any other corpus. Name a file in it.")
    for part in parts:
        name = "" if part == path else f"{part.relative_to(path)}, "
        try:
            for number, doc in enumerate(packing.unpack(part.read_bytes(), lang), 1):
                yield f"{name}record {number}", partial(_checked, doc)
        except (ValueError, LookupError, TypeError, UnpackException):
            raise CodecError(
                f"{part.name} is damaged, or is no DocBin. Write it again, or name its --format."
            ) from None


def _checked(doc: Doc) -> Doc:
    records.check_size(len(doc.text), len(doc.ents) + sum(map(len, doc.spans.values())))
    if ENTS in doc.spans:
        raise CodecError(f"The group name {ENTS!r} stands for doc.ents. Rename that span group.")
    files.check_depth(list(doc.user_data.values()))
    return doc


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterable[CharSpan]:
    """Write a DocBin. All the Docs are held in memory until it is complete."""
    path.write_bytes(packing.pack(docs))
    return ()
