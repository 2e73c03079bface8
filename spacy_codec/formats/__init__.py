"""Files to Docs and back: one Doc a record, and one module a format."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from types import ModuleType

from spacy.tokens import Doc

from ..errors import CodecError
from ..pipeline.tokens import blank
from . import columns, conll, docbin, files, jsonl, oneie, squad, table, tags, text
from .options import Options
from .pairing import pair
from .records import Record, record_of

__all__ = ["FORMATS", "Options", "guess", "pair", "read", "write"]

# A module's `read(path, lang, options)` yields entries (see `files.Entry`), and its
# `write(docs, path, options)` yields the spans that the format has no room for.
FORMATS: dict[str, ModuleType] = {
    "spacy": docbin,
    "text": text,
    "conll": conll,
    "jsonl": jsonl,
    "prodigy": jsonl,
    "doccano": jsonl,
    "hf": jsonl,
    "squad": squad,
    "oneie": oneie,
    "tsv": table,
    "csv": table,
}
# Extensions that several formats use. The content decides, or on writing the records' origin.
_SHARED = ("txt", "tsv", "json", "jsonl")
_SUFFIXES = {
    "spacy": "spacy",
    r"conll\w*|iob[12]?|bio|bioes|biluo|ner": "conll",
    "jsonl|ndjson": "jsonl",
    "json": "json",
    "tsv|tab": "tsv",
    "csv": "csv",
    "txt|text": "txt",
}
_DEFAULTS = Options()
logger = logging.getLogger("spacy_codec")


def guess(path: Path | str, options: Options = _DEFAULTS, *, writing: bool = False) -> str:
    """A file's format. One that is to be written, or does not exist, goes by its name alone."""
    path = Path(path)
    if options.format:
        if options.format not in (*FORMATS, *_SHARED):
            raise CodecError(f"Unknown format {options.format!r}. Use {', '.join(FORMATS)}.")
        return options.format
    name = _named(path.suffix)
    if name == "txt" and _named(Path(path.stem).suffix) == "conll":
        name = "conll"
    if path.is_dir():
        return "spacy"
    if writing or not path.exists():
        if name is None:
            raise CodecError(
                f"{path}: The name gives no format. End it in .spacy, .conll, .jsonl, .json, "
                ".tsv, .csv or .txt, or use --output-format."
            )
        return name
    if name in ("spacy", "conll", "csv"):
        return name
    try:
        return _sniff(files.head(path, options), name)
    except (CodecError, OSError) as error:
        raise _located(error, path) from None


def _named(suffix: str) -> str | None:
    matches = (name for end, name in _SUFFIXES.items() if re.fullmatch(end, suffix[1:].lower()))
    return next(matches, None)


def _sniff(lines: list[str], name: str | None) -> str:
    start = "\n".join(lines).lstrip()
    if name in ("json", "jsonl") or re.match(r'(\[\s*)?\{\s*"', start):
        if all(re.search(rf'"{key}"\s*:\s*\[', start) for key in ("data", "paragraphs")):
            return "squad"
        return "oneie" if re.search(r'"(event|entity)_mentions"\s*:', start) else "jsonl"
    if columns.looks_like_conll(lines):
        return "conll"
    return "tsv" if name == "tsv" else "text"


def read(
    path: Path | str,
    lang: str,
    options: Options = _DEFAULTS,
    on_invalid: Callable[[CodecError], object] | None = None,
) -> Iterator[Doc]:
    """Stream a file's records. A bad one is an error, or is passed to `on_invalid` and skipped."""
    path = Path(path)
    if not (path.is_file() or path.is_dir()):
        problem = "This is not a regular file" if path.exists() else "There is no such file"
        raise CodecError(f"{path}: {problem}. Check the path.")
    blank(lang)  # An unknown language is no fault of a record's.
    name = guess(path, options)
    for where, parse in _entries(
        path, {"txt": "text", "json": "jsonl"}.get(name, name), lang, options
    ):
        try:
            doc = parse()
        except CodecError as error:
            if on_invalid is None:
                raise _located(error, path, where) from None
            on_invalid(_located(error, path, where))
        else:
            yield doc


def _entries(path: Path, name: str, lang: str, options: Options) -> Iterator[files.Entry]:
    try:
        yield from FORMATS[name].read(path, lang, replace(options, format=name))
    except (CodecError, OSError) as error:
        raise _located(error, path) from None


def _located(error: Exception, path: Path, where: int | str | None = None) -> CodecError:
    where = error.line if isinstance(error, files.LineError) else where
    place = "" if where is None else f":{where}" if isinstance(where, int) else f", {where}"
    message = f"Cannot read it: {error.strerror}." if isinstance(error, OSError) else error
    return CodecError(f"{path}{place}: {message}")


def write(docs: Iterable[Doc], path: Path | str, options: Options = _DEFAULTS) -> None:
    """Stream Docs to a file, with a warning if its format cannot hold all their spans."""
    name = guess(path, options, writing=True)
    if options.scheme not in (None, *tags.SCHEMES):
        raise CodecError(f"Unknown scheme {options.scheme!r}. Use {', '.join(tags.SCHEMES)}.")
    docs = iter(docs)
    first = next(docs, None)
    module = FORMATS[_resolve(name, {} if first is None else record_of(first))]
    docs = docs if first is None else chain([first], docs)
    if lost := sum(1 for _ in module.write(docs, Path(path), replace(options, format=name))):
        logger.warning(
            f"Warning: {lost:,} span{'s' * (lost > 1)} left out, as {name} output has no room "
            "for them. .spacy and .jsonl hold every span, overlapping ones too."
        )


def _resolve(name: str, record: Record) -> str:
    """Settle a shared extension: records stay in the format they came in, if it uses that one."""
    if name == "txt":
        return "conll" if record.get("conll", {}).get("suffix") == ".txt" else "text"
    origins = {"tsv": ["conll"], "json": ["squad", "oneie"], "jsonl": ["oneie"]}.get(name, [])
    default = "jsonl" if name == "json" else name
    return next((origin for origin in origins if origin in record), default)
