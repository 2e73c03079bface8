"""The table of formats, and the detection of a file's format from its name and content."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Flag, auto
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..records.record import CharSpan
from . import files
from .containers import arrow, delimited, docbin, jsonl
from .documents import brat, oneie, pubtator, rasa, snips, spacy2, squad, webanno, webanno_writer
from .layouts import offsets
from .layouts.schema import LAYOUTS, Schema, given_layout
from .lines import blocks, columns, conll, conll_writer, parallel, pipes, text
from .options import DEFAULTS, Options


class Capability(Flag):
    """What a format can store beside its records' texts."""

    TEXT = 0
    SPANS = auto()
    OVERLAPS = auto()  # Spans that overlap.
    RELATIONS = auto()
    FIELDS = auto()  # A record's other fields, such as its id.
    UNANNOTATED_RECORDS = auto()  # That a record is unannotated, as opposed to having no spans.
    UNANNOTATED_TOKENS = auto()  # The same of single tokens.
    LAYOUTS = auto()  # Records of any layout, which then decides about relations and the last two.


SPANS, RELATIONS, FIELDS = Capability.SPANS, Capability.RELATIONS, Capability.FIELDS
OVERLAPS = SPANS | Capability.OVERLAPS
UNANNOTATED = Capability.UNANNOTATED_RECORDS
TAGS = SPANS | UNANNOTATED | Capability.UNANNOTATED_TOKENS  # A tag, or none, for each token.
EVERYTHING = OVERLAPS | RELATIONS | FIELDS | TAGS
CONTAINER = EVERYTHING | Capability.LAYOUTS


@dataclass(frozen=True)
class Format:
    """A file format, with its reader and writer.

    extensions: Glob patterns, separated by spaces.
    write: Writes the Docs, and returns or yields the spans that the format cannot store.
    recognises: Tells from a file's first lines and extension whether it is in this format. Among
        formats that share an extension, the last is the default.
    is_folder: Whether its output is a folder.
    """

    name: str
    extensions: str
    read: Callable[[Path, str, Options], Iterator[files.Entry]]
    write: Callable[[Iterable[Doc], Path, Options], Iterable[CharSpan]]
    stores: Capability
    recognises: Callable[[list[str], str], bool] = lambda lines, extension: False
    is_folder: bool = False


def _json_with(*keys: str) -> Callable[[list[str], str], bool]:
    def recognises(lines: list[str], extension: str) -> bool:
        start = "\n".join(lines).lstrip()
        is_json = extension in ("json", "jsonl") or bool(
            re.match(r'(\[\s*)?\{\s*"|\[\s*\[\s*"', start)
        )
        return is_json and all(re.search(key, start) for key in keys)

    return recognises


def _container(path: Path, name: str) -> Any:
    """Return the container module that reads and writes a dialect's records in this file."""
    extension = files.suffix(path)[1:]
    if extension == "txt" and LAYOUTS.get(name, Schema()).lines:
        return blocks
    if extension in delimited.KINDS:
        return delimited
    return arrow if extension == "parquet" else jsonl


def _dialect(name: str, stores: Capability) -> Format:
    return Format(
        name,
        "",
        lambda path, lang, options: _container(path, name).read(path, lang, options),
        lambda docs, path, options: _container(path, name).write(docs, path, options),
        stores | FIELDS,
    )


_SQUAD = _json_with(r'"data"\s*:\s*\[', r'"paragraphs"\s*:\s*\[')
_MRQA = _json_with(r'"qas"\s*:\s*\[', r'"char_spans"\s*:\s*\[')
_ONEIE = _json_with(r'"(event|entity)_mentions"\s*:', r'"tokens"\s*:')
_SPACY2 = _json_with(r'"paragraphs"\s*:\s*\[', r'"sentences"\s*:\s*\[')
_SNIPS = _json_with(r"^\{", r'\[\s*\{\s*"data"\s*:\s*\[\s*\{\s*"(text|entity|slot_name)"')
_CONLL = "conll* iob iob[12] bio bioes biluo bmes ner txt tsv"
_TABLE = [
    Format("spacy", "spacy", docbin.read, docbin.write, EVERYTHING),
    Format("squad", "json", squad.read, squad.write, OVERLAPS | FIELDS, _SQUAD),
    Format("spacy2", "json", spacy2.read, spacy2.write, TAGS, _SPACY2),
    Format("snips", "json", snips.read, snips.write, SPANS, _SNIPS),
    Format("oneie", "json jsonl", oneie.read, oneie.write, OVERLAPS | RELATIONS | FIELDS, _ONEIE),
    Format("mrqa", "json jsonl", squad.read_mrqa, squad.write_mrqa, OVERLAPS | FIELDS, _MRQA),
    Format("jsonl", "json jsonl", jsonl.read, jsonl.write, CONTAINER, _json_with()),
    *(_dialect(name, OVERLAPS | RELATIONS | UNANNOTATED) for name in offsets.LAYOUTS),
    _dialect("hf", TAGS | RELATIONS),
    _dialect("label-studio", OVERLAPS | RELATIONS | UNANNOTATED),
    _dialect("dygie", OVERLAPS | RELATIONS),
    _dialect("massive", SPANS),
    *(_dialect(name, OVERLAPS | RELATIONS) for name in LAYOUTS),
    Format("parquet", "parquet", arrow.read, arrow.write, CONTAINER),
    Format("datasets", "", arrow.read, arrow.write, CONTAINER, is_folder=True),
    Format("brat", "", brat.read, brat.write, OVERLAPS | RELATIONS | UNANNOTATED, is_folder=True),
    Format("parallel", "", parallel.read, parallel.write, TAGS, is_folder=True),
    Format("rasa", "yml yaml", rasa.read, rasa.write, SPANS),
    Format(
        "pubtator", "pubtator txt", pubtator.read, pubtator.write, OVERLAPS, pubtator.recognises
    ),
    Format(
        "webanno",
        "tsv",
        webanno.read,
        webanno_writer.write,
        OVERLAPS | RELATIONS,
        webanno.recognises,
    ),
    Format("blocks", "txt", blocks.read, blocks.write, OVERLAPS | RELATIONS, blocks.recognises),
    Format("pipes", "iob txt", pipes.read, pipes.write, TAGS, pipes.recognises),
    Format(
        "conll", _CONLL, conll.read, conll_writer.write, TAGS | FIELDS, columns.looks_like_conll
    ),
    Format("token-rows", "", delimited.read, delimited.write, CONTAINER & ~Capability.OVERLAPS),
    *(Format(kind, kind, delimited.read, delimited.write, CONTAINER) for kind in delimited.KINDS),
    Format("paragraphs", "txt", text.read_paragraphs, text.write_paragraphs, Capability.TEXT),
    Format("text", "txt", text.read, text.write, Capability.TEXT),
]
FORMATS = {format.name: format for format in _TABLE}
_SYNONYMS = {"ndjson": "jsonl", "tab": "tsv", "text": "txt"}


def candidates(name: str) -> list[Format]:
    """Return the formats that use an extension, or else the format of that name."""
    return _formats_using(name) or [format for format in FORMATS.values() if format.name == name]


def _formats_using(extension: str) -> list[Format]:
    return [format for format in FORMATS.values() if _is_among(extension, format.extensions)]


@cache  # A run asks for each record that it writes.
def _is_among(extension: str, patterns: str) -> bool:
    return any(fnmatch(extension, pattern) for pattern in patterns.split())


def guess(path: Path | str, options: Options = DEFAULTS, *, writing: bool = False) -> str:
    """Return a file's format. For output, this may be an extension that several formats share."""
    path = Path(path)
    if options.format:
        if not candidates(options.format):
            raise CodecError(f"Unknown format {options.format!r}. Use {', '.join(FORMATS)}.")
        return options.format
    is_text_input = not writing and files.suffix(path) == ".txt"
    if is_text_input and (layout := given_layout(options)) and layout.lines:
        return "blocks"
    if not writing and options.layout and _name_for(files.suffix(path)) in ("json", "jsonl"):
        return "jsonl"
    if not writing and (name := _multi_file_format(path)):
        return name
    if path.is_dir():
        return "spacy"
    name = _name_for(files.suffix(path))
    if path.suffix == ".gz" and name in ("spacy", "parquet", "xlsx"):
        raise CodecError(f"{path}: A .{name} file is compressed already. Use it without .gz.")
    if name == "txt" and _name_for(Path(path.stem).suffix) == "conll":
        name = "conll"
    if (writing or not path.exists()) and not name:
        raise CodecError(
            f"{path}: The name gives no format. End it in .spacy, .conll, .jsonl, .json, "
            ".tsv, .csv or .txt, or use --output-format, which a folder such as brat's needs."
        )
    if writing or not path.exists() or len(candidates(name)) == 1:
        return name
    try:
        lines = files.head(path, options)
    except (CodecError, OSError) as error:
        raise files.located(error, path) from None
    recognised = (format for format in FORMATS.values() if format.recognises(lines, name))
    found = next(recognised, candidates(name or "text")[-1]).name
    if found == "text" and (line_number := text.labelled_line(lines)):
        raise CodecError(
            f"{path}:{line_number}: This looks like labelled text, in a format that is not read. "
            "Convert it to one in docs/formats.md, or add --format text to take it as it stands."
        )
    return found


def companions(path: Path, options: Options = DEFAULTS) -> list[Path]:
    """Return the other files that are read when this one is named."""
    if not path.is_file() or options.format not in (None, "brat", "parallel"):
        return []
    return [file for file in brat.pair_of(path) or parallel.files_of(path) if file != path]


def _multi_file_format(path: Path) -> str | None:
    """Return the format of a corpus that consists of several files, if this is one."""
    if path.is_dir() and next(path.rglob("*.spacy"), None):
        return None
    if brat.pair_of(path) or path.suffix == ".ann" or next(path.rglob("*.ann"), None):
        return "brat"
    if path.suffix == ".arrow" or (path.is_dir() and arrow.parts_of(path)):
        return "datasets"
    return "parallel" if path.exists() and parallel.files_of(path) else None


def _name_for(suffix: str) -> str:
    """Return the only format with this extension, or the extension itself if several use it."""
    extension = _SYNONYMS.get(suffix[1:].lower(), suffix[1:].lower())
    found = _formats_using(extension)
    if len(found) == 1:
        return found[0].name
    return extension if found else ""
