"""Reading WebAnno TSV 3, as INCEpTION exports it. A file is one record, with UTF-16 offsets.

A span's `id_` starts with the short name of its layer, so that it is written to that layer again.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc

from ...errors import CodecError
from ...records.record import ARGUMENT, COREFERENCE, ENTS, UNTYPED, CharSpan, Relation
from .. import files, records
from ..files import Entry, LineError
from ..layouts.linking import ENDS
from ..options import MAX_TEXT, Options
from ..records import RecordFields, Words

HEAD = "#FORMAT=WebAnno TSV 3"
SPANS, CHAINS, RELATIONS = "SP", "CH", "RL"
NO_VALUE, NO_ANNOTATION = "*", "_"
TOKEN = "Token"  # Stands for the layer of a relation's end that is a bare token.
SAME_AS = "SAME_AS"
CHAIN_FEATURES = ("referenceRelation", "referenceType")
_OF_TOKENS = ("lexmorph", "segmentation", "syntax")  # DKPro's packages for tags, lemmas and parses.
_LABELS = ("value", "label", "referenceType")
_ROW = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,9})-(\d{1,9})\t")
_NUMBERED = re.compile(r"(.*?)(?:(?<!\\)\[(\d+)(?:_(\d+))?\])?")
_CHAIN_LINK = re.compile(r"(.*)->(\d+)-(\d+)")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}


@dataclass(frozen=True)
class TsvLayer:
    """An annotation layer, as one line of the header declares it. Each feature has a column."""

    kind: str
    name: str
    features: tuple[str, ...]

    @classmethod
    def parse(cls, declaration: str) -> "TsvLayer":
        kind, _, about = declaration.strip().partition("=")
        name, *features = about.split("|")
        return cls(kind, name, tuple(features) or ("",))

    def __str__(self) -> str:
        return f"{self.kind}={self.name}|{'|'.join(self.features)}"

    @property
    def short_name(self) -> str:
        return short_name(self.name)

    @property
    def slots(self) -> list[tuple[str, str]]:
        """The pairs of features that hold a link's roles and its targets."""
        return [pair for pair in pairwise(self.features) if pair[0].startswith("ROLE_")]

    @property
    def base(self) -> str:
        """The layer whose spans a layer of relations joins."""
        return next((name[3:] for name in self.features if name.startswith("BT_")), "")

    @property
    def plain_features(self) -> list[str]:
        """The features that hold values, as opposed to references to other spans."""
        links = {f"BT_{self.base}", CHAIN_FEATURES[0], *(x for pair in self.slots for x in pair)}
        return [name for name in self.features if name not in links]


class _Row(NamedTuple):
    token: str  # Such as 3-1, or 3-1.1 for a part of it.
    start: int
    end: int
    cells: list[str]


def short_name(layer: str) -> str:
    return layer.rpartition(".")[2]


def is_of_tokens(layer: str) -> bool:
    """Return whether a layer holds token-level annotation, such as tags, lemmas or a parse."""
    return any(f".{package}." in layer for package in _OF_TOKENS)


def recognises(lines: Sequence[str], extension: str) -> bool:
    return bool(lines) and lines[0].startswith(HEAD)


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    yield 1, partial(_parse, list(files.lines(path, options)), lang)


def utf16_offsets(text: str) -> list[int]:
    """Return the offset in UTF-16 units of each character, and of the end."""
    return list(accumulate((1 + (letter > "\uffff") for letter in text), initial=0))


def _unescaped(cell: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell)


def _split(cell: str, separator: str) -> list[str]:
    return re.findall(rf"(?:\\.|[^\\{separator}])+", cell)


def _numbered(value: str) -> tuple[str, str, str]:
    """Split `PER[2]` or `1-1[2_0]` into the value and its numbers, of which 0 means none."""
    found = _NUMBERED.fullmatch(value)
    assert found
    return found[1], (found[2] or "").lstrip("0"), (found[3] or "").lstrip("0")


def _text(lines: list[tuple[int, str]]) -> str:
    """Rebuild the text from its sentences. The file omits the gaps, so line breaks fill them."""
    pieces, length, pending = [], 0, []
    for _, line in lines:
        if line.startswith("#Text="):
            pending.append(_unescaped(line.removeprefix("#Text=")))
        elif pending and (row := _ROW.match(line)):
            gap = min(int(row[3]), MAX_TEXT) - length
            pieces.append("\n" * gap + "\n".join(pending))
            length, pending = length + utf16_offsets(pieces[-1])[-1], []
    return "".join(pieces)


def _rows(lines: list[tuple[int, str]], text: str, width: int) -> Iterator[_Row]:
    indices = {offset: at for at, offset in enumerate(utf16_offsets(text))}
    for number, line in lines:
        if not line.strip() or line.startswith("#"):
            continue
        row, cells = _ROW.match(line), line.split("\t")
        if not row or sum(map(bool, cells[3:])) < width:
            raise LineError("The line lacks some of its columns. Export the file again.", number)
        start, end = indices.get(int(row[3]), -1), indices.get(int(row[4]), -1)
        spellings = cells[2].split(), _unescaped(cells[2]).split()  # WebAnno escaped its tokens.
        if not 0 <= start <= end or text[start:end].split() not in spellings:
            raise LineError("The token is not at its offsets in #Text. Export it again.", number)
        yield _Row(cells[0], start, end, cells[3:])


def _parse(lines: list[tuple[int, str]], lang: str) -> Doc:
    layers = [TsvLayer.parse(line[3:]) for _, line in lines if re.match("#T_(SP|CH|RL)=", line)]
    text = _text(lines)
    rows = list(_rows(lines, text, sum(len(layer.features) for layer in layers)))
    annotation, first = _Annotation(rows), 0
    for layer in layers:
        annotation.read_layer(layer, first)
        first += len(layer.features)
    spans, relations = annotation.finish(text)
    tokens = [row for row in rows if "." not in row.token]
    words = Words([text[row.start : row.end] for row in tokens], text)
    starts = {row.token.partition("-")[0]: row.start for row in reversed(tokens)}
    record: RecordFields = {
        "webanno": {"layers": list(map(str, annotation.layers))},
        "behind": annotation.unread,
    }
    can_link = any(layer.kind == RELATIONS for layer in annotation.layers)
    return records.build(
        lang,
        words if words.fits else text,
        record,
        records.assign_groups(spans) if annotation.layers else None,
        sentence_starts=sorted(starts.values()),
        relations=relations if can_link or relations else None,
    )


class _End(NamedTuple):
    """A cell's reference to a span: by its number, or else by its layer and its only token."""

    layer: str
    token: str
    number: str


class _Annotation:
    """The spans and links of a file's layers, which are read one after the other."""

    def __init__(self, rows: list[_Row]) -> None:
        self.rows = {row.token: row for row in rows}
        self.layers: list[TsvLayer] = []  # Each has only the features that are read.
        self.unread: list[str] = []  # The names of the other layers and features.
        self.spans: dict[str, CharSpan] = {}
        self.ids: dict[tuple[str, str], list[str]] = defaultdict(list)  # By token and number.
        self.links: dict[tuple[str, _End, _End, str, str], None] = {}  # An ordered set.
        self.chains: dict[tuple[str, str], dict[int, tuple[str, str]]] = defaultdict(dict)

    def read_layer(self, layer: TsvLayer, first: int) -> None:
        """Read the layer whose columns start at `first`."""
        if is_of_tokens(layer.name):
            self.unread.append(f"the layer {layer.short_name}")
            return
        entries = list(self._entries(layer, first))
        label = _label_feature(layer, [values for _, values in entries])
        unread = [name for name in layer.plain_features if name != label]
        self.unread += [f"the feature {name}" for name in unread]
        kept = tuple(name for name in layer.features if name not in unread)
        self.layers.append(replace(layer, features=kept))
        group = layer.short_name if self.spans else ENTS
        for row, values in entries:
            name = _label(values.get(label, NO_VALUE))
            if layer.kind == RELATIONS:
                token, head, child = _numbered(values.get(f"BT_{layer.base}", ""))
                ends = _End(layer.base, token, head), _End(layer.base, row.token, child)
                self.links[name, *ends, records.relation_kind(name), layer.name] = None
            elif layer.kind == CHAINS:
                self._read_chain_link(layer, row, values, CharSpan(0, 0, name or UNTYPED, group))
            else:
                number = _numbered(values[layer.features[0]])[1]
                self._extend(layer, row, number, CharSpan(0, 0, name or UNTYPED, group))
                self._read_slots(layer, row, number, values)

    def _entries(self, layer: TsvLayer, first: int) -> Iterator[tuple[_Row, dict[str, str]]]:
        """Yield each annotation on each row, with its value for each feature."""
        for row in self.rows.values():
            cells = row.cells[first : first + len(layer.features)]
            if set(cells) != {NO_ANNOTATION}:
                stacks = [_split(cell, "|") or [NO_VALUE] for cell in cells]
                for level in range(max(map(len, stacks))):
                    values = (stack[min(level, len(stack) - 1)] for stack in stacks)
                    yield row, dict(zip(layer.features, values, strict=True))

    def _extend(self, layer: TsvLayer, row: _Row, number: str, span: CharSpan) -> str:
        """Add a row to the span with this number, and return the span's id."""
        id = f"{layer.short_name} " + (f"[{number}]" if number else row.token)
        span = self.spans.get(id) or span._replace(start=row.start, id=id)
        self.spans[id] = span._replace(start=min(span.start, row.start), end=max(span.end, row.end))
        self.ids["" if number else row.token, number].append(id)
        return id

    def _read_chain_link(
        self, layer: TsvLayer, row: _Row, values: dict[str, str], span: CharSpan
    ) -> None:
        if not (link := _CHAIN_LINK.fullmatch(values.get(CHAIN_FEATURES[0], ""))):
            raise CodecError(f"The token {row.token} names no place in a chain. Export it again.")
        id = self._extend(layer, row, f"{link[2]}-{link[3]}", span)
        self.chains[layer.name, link[2]][int(link[3])] = id, _label(link[1]) or SAME_AS

    def _read_slots(self, layer: TsvLayer, row: _Row, number: str, values: dict[str, str]) -> None:
        host = _End(layer.name, "" if number else row.token, number)
        for roles, targets in layer.slots:
            pairs = zip(_split(values[roles], ";"), _split(values[targets], ";"), strict=False)
            for role, target in pairs:
                if target not in (NO_VALUE, NO_ANNOTATION):
                    filler = _End(targets, *_numbered(target)[:2])
                    self.links[_label(role), host, filler, ARGUMENT, roles] = None

    def _id_of(self, end: _End) -> str:
        if is_of_tokens(end.layer) and (row := self.rows.get(end.token)):
            id = f"{TOKEN} {end.token}"
            self.spans[id] = CharSpan(row.start, row.end, UNTYPED, ENDS, id)
            return id
        if not (ids := self.ids.get(("" if end.number else end.token, end.number))):
            raise CodecError(f"A link names a span at {end.token}, but none is. Export it again.")
        return next((id for id in ids if id.startswith(f"{short_name(end.layer)} ")), ids[0])

    def finish(self, text: str) -> tuple[list[CharSpan], list[Relation]]:
        """Return the spans and their relations, without the spans that cover no text."""
        relations = [
            Relation(label, self._id_of(head), self._id_of(child), kind, {"layer": source})
            for label, head, child, kind, source in self.links
        ]
        spans = {id: span for id, span in self.spans.items() if text[span.start : span.end].strip()}
        for chain in self.chains.values():
            members = [chain[position] for position in sorted(chain) if chain[position][0] in spans]
            relations += [
                Relation(label, head, child, COREFERENCE)
                for (head, label), (child, _) in pairwise(members)
            ]
        if empty := len(self.spans) - len(spans):
            self.unread.append("spans that cover no text")
            message = f"Spans that cover no text are left out, with their relations: {empty:,}."
            warnings.warn(message, stacklevel=1)
        return list(spans.values()), [x for x in relations if spans.keys() >= set(x.ends)]


def _label(value: str) -> str:
    name = _numbered(value)[0]
    return "" if name in (NO_VALUE, NO_ANNOTATION) else _unescaped(name)


def _label_feature(layer: TsvLayer, entries: Sequence[dict[str, str]]) -> str:
    """Return the feature that holds the labels: a usually named one with values, or the first."""
    plain = layer.plain_features
    used = [name for name in plain if any(_label(values[name]) for values in entries)] or plain
    return next((name for name in used if name in _LABELS), used[0] if used else "")
