"""The formats, and how a file's name and content choose among them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import fnmatch
from pathlib import Path

from spacy.tokens import Doc

from ..errors import CodecError
from ..projection.record import Mark
from . import columns, conll, delimited, docbin, files, jsonl, oneie, paragraphs, squad, text
from .options import DEFAULTS, Options

# Each can hold what those before it can. GAPS are unannotated tokens, which training passes over.
Holds = IntEnum("Holds", ["TEXT", "SPANS", "OVERLAPS", "GAPS"])


@dataclass(frozen=True)
class Format:
    name: str
    extensions: str  # Patterns, with spaces between.
    read: Callable[[Path, str, Options], Iterator[files.Entry]]
    write: Callable[[Iterable[Doc], Path, Options], Iterable[Mark]]  # Gives what found no room.
    holds: Holds
    # From the first lines and the extension, if several formats use it. Else it is their last.
    recognises: Callable[[list[str], str], bool] = lambda lines, extension: False


def _json_with(*keys: str) -> Callable[[list[str], str], bool]:
    def recognises(lines: list[str], extension: str) -> bool:
        start = "\n".join(lines).lstrip()
        is_json = extension in ("json", "jsonl") or bool(re.match(r'(\[\s*)?\{\s*"', start))
        return is_json and all(re.search(key, start) for key in keys)

    return recognises


_SQUAD = _json_with(r'"data"\s*:\s*\[', r'"paragraphs"\s*:\s*\[')
_ONEIE = _json_with(r'"(event|entity)_mentions"\s*:')
_CONLL = "conll* iob iob[12] bio bioes biluo ner txt tsv"
_TABLE = [
    Format("spacy", "spacy", docbin.read, docbin.write, Holds.GAPS),
    Format("squad", "json", squad.read, squad.write, Holds.OVERLAPS, _SQUAD),
    Format("oneie", "json jsonl", oneie.read, oneie.write, Holds.OVERLAPS, _ONEIE),
    Format("jsonl", "json jsonl", jsonl.read, jsonl.write, Holds.OVERLAPS, _json_with()),
    Format("prodigy", "", jsonl.read, jsonl.write, Holds.OVERLAPS),
    Format("doccano", "", jsonl.read, jsonl.write, Holds.OVERLAPS),
    Format("hf", "", jsonl.read, jsonl.write, Holds.SPANS),
    Format("conll", _CONLL, conll.read, conll.write, Holds.SPANS, columns.looks_like_conll),
    Format("csv", "csv", delimited.read, delimited.write, Holds.TEXT),
    Format("tsv", "tsv", delimited.read, delimited.write, Holds.TEXT),
    Format("paragraphs", "txt", paragraphs.read, paragraphs.write, Holds.TEXT),
    Format("text", "txt", text.read, text.write, Holds.TEXT),
]
FORMATS = {each.name: each for each in _TABLE}
_SYNONYMS = {"ndjson": "jsonl", "tab": "tsv", "text": "txt"}


def candidates(name: str) -> list[Format]:
    """The formats that use an extension, or else the one of that name."""
    return _using(name) or [each for each in FORMATS.values() if each.name == name]


def _using(extension: str) -> list[Format]:
    return [f for f in FORMATS.values() if any(fnmatch(extension, e) for e in f.extensions.split())]


def guess(path: Path | str, options: Options = DEFAULTS, *, writing: bool = False) -> str:
    """A file's format. One that is to be written goes by its name, which may leave a choice."""
    path = Path(path)
    if options.format:
        if not candidates(options.format):
            raise CodecError(f"Unknown format {options.format!r}. Use {', '.join(FORMATS)}.")
        return options.format
    if path.is_dir():
        return "spacy"
    name = _named(path.suffix)
    if name == "txt" and _named(Path(path.stem).suffix) == "conll":
        name = "conll"
    if (writing or not path.exists()) and not name:
        raise CodecError(
            f"{path}: The name gives no format. End it in .spacy, .conll, .jsonl, .json, "
            ".tsv, .csv or .txt, or use --output-format."
        )
    if writing or not path.exists() or len(candidates(name)) == 1:
        return name
    try:
        lines = files.head(path, options)
    except (CodecError, OSError) as error:
        raise files.located(error, path) from None
    recognised = (each for each in FORMATS.values() if each.recognises(lines, name))
    return next(recognised, candidates(name or "text")[-1]).name


def _named(suffix: str) -> str:
    """The one format with this extension, or the extension if there are several."""
    extension = _SYNONYMS.get(suffix[1:].lower(), suffix[1:].lower())
    found = _using(extension)
    return found[0].name if len(found) == 1 else extension if found else ""
