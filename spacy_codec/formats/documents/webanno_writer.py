"""Writing WebAnno TSV 3. All records are joined into one document.

INCEpTION refuses a file that declares a layer which its project lacks. So the header has the layers
that the records were read with, and INCEpTION's stock layers only where those fall short.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

from spacy.tokens import Doc

from ...records.record import COREFERENCE, UNTYPED
from ...records.relations import clusters
from .. import files, records
from ..options import Options
from ..records import CharSpan, Link, Words
from .webanno import (
    CHAIN_FEATURES,
    CHAINS,
    HEAD,
    NO_ANNOTATION,
    NO_VALUE,
    RELATIONS,
    SAME_AS,
    SPANS,
    TOKEN,
    TsvLayer,
    utf16_offsets,
)

_STOCK_SPANS = TsvLayer(SPANS, "custom.Span", ("label",))
_STOCK_RELATIONS = TsvLayer(RELATIONS, "custom.Relation", ("label",))
_RESERVED = re.compile(r"[][\\|_;*]|->")
_CONTROLS = str.maketrans({"\t": r"\t", "\r": r"\r", "\f": r"\f", "\b": r"\b"})

Cells = dict[tuple[TsvLayer, str], list[str]]  # A token's stacked values, by layer and feature.


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterable[CharSpan]:
    document = _Document()
    for doc in docs:
        document.add(doc)
    with files.create(path) as file:
        file.writelines(line + "\n" for line in document.lines())
    return ()


def _escaped(label: str) -> str:
    if label in ("", UNTYPED):
        return NO_VALUE
    return _RESERVED.sub(r"\\\g<0>", label).translate(_CONTROLS).replace("\n", r"\n")


class _Document:
    """The document being written. Its rows are buffered, as any record may add a layer."""

    def __init__(self) -> None:
        self.layers: list[TsvLayer] = []
        self.sentences: list[tuple[str, list[tuple[str, Cells]]]] = []
        self.length = 0  # In UTF-16 units.
        self.span_numbers, self.chain_numbers = count(1), count(1)
        # These describe the record that is being added.
        self.words = Words([])
        self.tokens: list[tuple[str, Cells]] = []  # Each with its name, such as 3-1.
        self.numbers: dict[CharSpan, int] = {}

    def add(self, doc: Doc) -> None:
        declared = records.record_of(doc).get("webanno", {}).get("layers", ())
        self.layers += [x for x in map(TsvLayer.parse, declared) if x not in self.layers]

        self.words, self.tokens = Words.of(doc), []
        self._add_sentences(doc)
        layers = {span: self._layer_of(span) for span in records.mentions_of(doc)}
        self.numbers = {
            span: next(self.span_numbers)
            for span, layer in layers.items()
            if layer and layer.kind == SPANS
        }
        links = self._add_chains(layers, records.links_of(doc))
        slots: dict[tuple[CharSpan, str], list[Link]] = defaultdict(list)
        for link in links:
            host, source = layers[link.head], link.relation.more.get("layer")
            if host and source in host.features:
                slots[link.head, str(source)].append(link)
            else:
                self._add_relation(link, host)
        for span in self.numbers:
            self._add_span(span, layers[span] or _STOCK_SPANS, slots)

    def _add_sentences(self, doc: Doc) -> None:
        text, ranges, offsets = doc.text, self.words.ranges, utf16_offsets(doc.text)
        for first, last in pairwise(records.sentence_boundaries(doc, self.words)):
            rows = []
            for number, (start, end) in enumerate(ranges[first:last], 1):
                name = f"{len(self.sentences) + 1}-{number}"
                cells: Cells = defaultdict(list)
                extent = f"{self.length + offsets[start]}-{self.length + offsets[end]}"
                token = re.sub(r"[\t\r\n]", " ", text[start:end])
                rows.append((f"{name}\t{extent}\t{token}", cells))
                self.tokens.append((name, cells))
            self.sentences.append((text[ranges[first][0] : ranges[last - 1][1]], rows))
        self.length += offsets[-1] + 1

    def _layer_of(self, span: CharSpan) -> TsvLayer | None:
        """Return a span's layer, or None for a bare token at the end of a relation."""
        name = span.id.rpartition(" ")[0]
        if name == TOKEN:
            return None
        named = [x for x in self.layers if x.short_name == name and x.kind != RELATIONS]
        if not (found := named or [x for x in self.layers if x.kind == SPANS]):
            self.layers.append(_STOCK_SPANS)
        return found[0] if found else _STOCK_SPANS

    def _put(self, tokens: slice, layer: TsvLayer, values: dict[str, str]) -> None:
        for _, cells in self.tokens[tokens]:
            for feature, value in values.items():
                cells[layer, feature].append(value)

    def _range(self, span: CharSpan) -> slice:
        return slice(*self.words.to_words(span)[:2])

    def _first_token(self, span: CharSpan) -> str:
        return self.tokens[self._range(span).start][0]

    def _add_span(
        self, span: CharSpan, layer: TsvLayer, slots: dict[tuple[CharSpan, str], list[Link]]
    ) -> None:
        suffix = f"[{self.numbers[span]}]"
        label = _escaped(span.label if any(layer.plain_features) else "")
        values = dict.fromkeys(layer.plain_features, label + suffix)
        for roles, targets in layer.slots:
            links = slots[span, roles]
            names = ";".join(_escaped(link.relation.label) for link in links)
            fillers = ";".join(map(self._reference, (link.child for link in links)))
            values |= {roles: (names or NO_ANNOTATION) + suffix, targets: fillers or NO_VALUE}
        self._put(self._range(span), layer, values)

    def _reference(self, span: CharSpan) -> str:
        number = self.numbers.get(span)
        return self._first_token(span) + (f"[{number}]" if number else "")

    def _add_chains(self, layers: dict[CharSpan, TsvLayer | None], links: list[Link]) -> list[Link]:
        """Write the spans of coreference layers, and return the links that those do not cover."""
        members = {
            x.id: (x, layer) for x, layer in layers.items() if layer and layer.kind == CHAINS
        }
        chained = [
            link.relation
            for link in links
            if link.relation.kind == COREFERENCE and members.keys() >= set(link.relation.ends)
        ]
        labels = {x.head: x.label for x in chained if x.label != SAME_AS}
        chains = clusters(chained)
        linked = {id for chain in chains for id in chain}
        for chain in [*chains, *([id] for id in members if id not in linked)]:
            number = next(self.chain_numbers)
            for position, id in enumerate(chain, 1):
                span, layer = members[id]
                link = f"{_escaped(labels.get(id, ''))}->{number}-{position}"
                values = link, f"{_escaped(span.label)}[{number}]"
                self._put(self._range(span), layer, dict(zip(CHAIN_FEATURES, values, strict=True)))
        written = {relation[:4] for relation in chained}
        return [link for link in links if link.relation[:4] not in written]

    def _add_relation(self, link: Link, base: TsvLayer | None) -> None:
        relation, head, child = link
        known = [x for x in self.layers if x.kind == RELATIONS]
        base_name = (base or _STOCK_SPANS).name
        found = [x for x in known if x.name == relation.more.get("layer")]
        found = found or [x for x in known if x.base == base_name] or known
        if not found:
            features = (*_STOCK_RELATIONS.features, f"BT_{base_name}")
            found = [replace(_STOCK_RELATIONS, features=features)]
            self.layers += found
        numbers = self.numbers.get(head, 0), self.numbers.get(child, 0)
        suffix = "[{}_{}]".format(*numbers) if any(numbers) else ""
        values = dict.fromkeys(found[0].plain_features, _escaped(relation.label))
        values[f"BT_{found[0].base}"] = self._first_token(head) + suffix
        first = self._range(child).start
        self._put(slice(first, first + 1), found[0], values)

    def lines(self) -> Iterator[str]:
        layers = sorted(self.layers, key=lambda x: (SPANS, CHAINS, RELATIONS).index(x.kind))
        columns = [(layer, feature) for layer in layers for feature in layer.features]
        yield from (f"{HEAD}.3", *(f"#T_{layer}" for layer in layers), "")
        for sentence, rows in self.sentences:
            escaped = sentence.replace("\\", "\\\\").translate(_CONTROLS)
            yield from ("", *(f"#Text={line}" for line in escaped.split("\n")))
            for start, cells in rows:
                values = ("|".join(cells.get(column, ())) or NO_ANNOTATION for column in columns)
                yield "\t".join([start, *values, ""])
