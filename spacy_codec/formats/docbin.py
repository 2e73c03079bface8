"""spaCy's own format: a `.spacy` file, or a folder of them."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import srsly
from spacy.tokens import Doc, DocBin

from ..errors import CodecError
from ..projection.record import ENTS, Mark
from ..segment.tokens import shared_vocab
from . import bins, files, records
from .files import Entry
from .options import Options


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    found = sorted(path.rglob("*.spacy")) if path.is_dir() else [path]
    # Like `spacy train`, pass over hidden files.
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
            for number, one in enumerate(bins.split(part), 1):
                shared = shared_vocab(lang)
                [doc] = one.get_docs(shared.vocab)
                yield f"{name}record {number}", partial(_checked, shared.track(doc))
        except bins.DAMAGE:
            raise CodecError(
                f"{part.name} is damaged, or is no DocBin. Write it again, or name its --format."
            ) from None


def _checked(doc: Doc) -> Doc:
    records.check_size(len(doc.text), len(doc.ents) + sum(map(len, doc.spans.values())))
    if ENTS in doc.spans:
        raise CodecError(f"The group name {ENTS!r} stands for doc.ents. Rename that span group.")
    files.check_depth(list(doc.user_data.values()))
    return doc


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterable[Mark]:
    bins.join(map(_packed, docs), path)
    return ()


def _packed(doc: Doc) -> DocBin:
    try:
        if doc.cats:  # A DocBin packs all else as it is added.
            srsly.msgpack_dumps(doc.cats)
        return DocBin(store_user_data=True, docs=[doc])
    except (ValueError, TypeError, OverflowError) as error:
        raise CodecError(
            f"The record {doc.text[:40]!r} holds data that .spacy cannot ({error}). "
            "Keep only plain, shallow values on a Doc."
        ) from None
