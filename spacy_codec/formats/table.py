"""The formats, and how a file's name and content choose among them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..records.record import CharSpan
from . import files
from .containers import arrow, delimited, docbin, jsonl
from .documents import brat, oneie, pubtator, rasa, snips, spacy2, squad, webanno, webanno_writer
from .layouts import dialects, offsets
from .layouts.schema import LAYOUTS, Schema, given_layout
from .lines import blocks, columns, conll, paragraphs, parallel, pipes, text
from .options import DEFAULTS, Options

# Each can hold what those before it can.
Capability = IntEnum("Capability", ["TEXT", "SPANS", "OVERLAPS"])
MissingAnnotation = IntEnum(
    "MissingAnnotation", ["NONE", "RECORDS", "TOKENS"]
)  # What it can show to be unannotated.
_WITHOUT_GAPS = (
    "squad",
    "oneie",
    "snips",
    "rasa",
    "pubtator",
    "dygie",
    "massive",
    "mrqa",
    "webanno",
    "blocks",
    *LAYOUTS,
)


@dataclass(frozen=True)
class Format:
    name: str
    extensions: str  # Patterns, with spaces between.
    read: Callable[[Path, str, Options], Iterator[files.Entry]]
    write: Callable[[Iterable[Doc], Path, Options], Iterable[CharSpan]]  # Gives what found no room.
    capability: Capability
    # From the first lines and the extension, if several formats use it. Else it is their last.
    recognises: Callable[[list[str], str], bool] = lambda lines, extension: False
    is_folder: bool = False  # When it is written.

    @property
    def gaps(self) -> MissingAnnotation:
        if self.name in (*offsets.LAYOUTS, "label-studio", "brat"):
            return MissingAnnotation.RECORDS
        return MissingAnnotation.NONE if self.name in _WITHOUT_GAPS else MissingAnnotation.TOKENS

    @property
    def has_dialects(self) -> bool:
        return self.write in (jsonl.write, arrow.write, delimited.write)


def _json_with(*keys: str) -> Callable[[list[str], str], bool]:
    def recognises(lines: list[str], extension: str) -> bool:
        start = "\n".join(lines).lstrip()
        is_json = extension in ("json", "jsonl") or bool(
            re.match(r'(\[\s*)?\{\s*"|\[\s*\[\s*"', start)
        )
        return is_json and all(re.search(key, start) for key in keys)

    return recognises


def _holder(path: Path, name: str) -> Any:
    """The kind of file that holds a dialect's records."""
    extension = files.suffix(path)[1:]
    if extension == "txt" and LAYOUTS.get(name, Schema()).lines:
        return blocks
    return delimited if extension in delimited.KINDS else arrow if extension == "parquet" else jsonl


def _dialect(name: str) -> Format:
    return Format(
        name,
        "",
        lambda path, lang, options: _holder(path, name).read(path, lang, options),
        lambda docs, path, options: _holder(path, name).write(docs, path, options),
        Capability.SPANS if name in ("hf", "massive") else Capability.OVERLAPS,
    )


_SQUAD = _json_with(r'"data"\s*:\s*\[', r'"paragraphs"\s*:\s*\[')
_MRQA = _json_with(r'"qas"\s*:\s*\[', r'"char_spans"\s*:\s*\[')
_ONEIE = _json_with(r'"(event|entity)_mentions"\s*:', r'"tokens"\s*:')
_SPACY2 = _json_with(r'"paragraphs"\s*:\s*\[', r'"sentences"\s*:\s*\[')
_SNIPS = _json_with(r"^\{", r'\[\s*\{\s*"data"\s*:\s*\[\s*\{\s*"(text|entity|slot_name)"')
_CONLL = "conll* iob iob[12] bio bioes biluo bmes ner txt tsv"
_TABLE = [
    Format("spacy", "spacy", docbin.read, docbin.write, Capability.OVERLAPS),
    Format("squad", "json", squad.read, squad.write, Capability.OVERLAPS, _SQUAD),
    Format("spacy2", "json", spacy2.read, spacy2.write, Capability.SPANS, _SPACY2),
    Format("snips", "json", snips.read, snips.write, Capability.SPANS, _SNIPS),
    Format("oneie", "json jsonl", oneie.read, oneie.write, Capability.OVERLAPS, _ONEIE),
    Format("mrqa", "json jsonl", squad.read_mrqa, squad.write_mrqa, Capability.OVERLAPS, _MRQA),
    Format("jsonl", "json jsonl", jsonl.read, jsonl.write, Capability.OVERLAPS, _json_with()),
    *map(_dialect, dialects.NAMES),
    Format("parquet", "parquet", arrow.read, arrow.write, Capability.OVERLAPS),
    Format("datasets", "", arrow.read, arrow.write, Capability.OVERLAPS, is_folder=True),
    Format("brat", "", brat.read, brat.write, Capability.OVERLAPS, is_folder=True),
    Format("parallel", "", parallel.read, parallel.write, Capability.SPANS, is_folder=True),
    Format("rasa", "yml yaml", rasa.read, rasa.write, Capability.SPANS),
    Format(
        "pubtator",
        "pubtator txt",
        pubtator.read,
        pubtator.write,
        Capability.OVERLAPS,
        pubtator.recognises,
    ),
    Format(
        "webanno",
        "tsv",
        webanno.read,
        webanno_writer.write,
        Capability.OVERLAPS,
        webanno.recognises,
    ),
    Format("blocks", "txt", blocks.read, blocks.write, Capability.OVERLAPS, blocks.recognises),
    Format("pipes", "iob txt", pipes.read, pipes.write, Capability.SPANS, pipes.recognises),
    Format("conll", _CONLL, conll.read, conll.write, Capability.SPANS, columns.looks_like_conll),
    Format("token-rows", "", delimited.read, delimited.write, Capability.SPANS),
    *(
        Format(kind, kind, delimited.read, delimited.write, Capability.OVERLAPS)
        for kind in delimited.KINDS
    ),
    Format("paragraphs", "txt", paragraphs.read, paragraphs.write, Capability.TEXT),
    Format("text", "txt", text.read, text.write, Capability.TEXT),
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
    if (
        not writing
        and files.suffix(path) == ".txt"
        and (given := given_layout(options))
        and given.lines
    ):
        return "blocks"
    if not writing and options.layout and _named(files.suffix(path)) in ("json", "jsonl"):
        return "jsonl"
    if not writing and (name := _of_several_files(path)):
        return name
    if path.is_dir():
        return "spacy"
    name = _named(files.suffix(path))
    if path.suffix == ".gz" and name in ("spacy", "parquet", "xlsx"):
        raise CodecError(f"{path}: A .{name} file is compressed already. Use it without .gz.")
    if name == "txt" and _named(Path(path.stem).suffix) == "conll":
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
    recognised = (each for each in FORMATS.values() if each.recognises(lines, name))
    found = next(recognised, candidates(name or "text")[-1]).name
    if found == "text" and (sign := text.labelled_line(lines)):
        raise CodecError(
            f"{path}:{sign}: This looks like labelled text, in a format that is not read. "
            "Convert it to one in docs/formats.md, or add --format text to take it as it stands."
        )
    return found


def companions(path: Path, options: Options = DEFAULTS) -> list[Path]:
    """The other files that are read when this one is named."""
    if not path.is_file() or options.format not in (None, "brat", "parallel"):
        return []
    return [file for file in brat.pair_of(path) or parallel.files_of(path) if file != path]


def _of_several_files(path: Path) -> str | None:
    if path.is_dir() and next(path.rglob("*.spacy"), None):
        return None
    if brat.pair_of(path) or path.suffix == ".ann" or next(path.rglob("*.ann"), None):
        return "brat"
    if path.suffix == ".arrow" or (path.is_dir() and arrow.parts_of(path)):
        return "datasets"
    return "parallel" if path.exists() and parallel.files_of(path) else None


def _named(suffix: str) -> str:
    """The one format with this extension, or the extension if there are several."""
    extension = _SYNONYMS.get(suffix[1:].lower(), suffix[1:].lower())
    found = _using(extension)
    return found[0].name if len(found) == 1 else extension if found else ""
