"""WebAnno TSV 3, as INCEpTION exports it. A record is a whole file. Offsets are UTF-16."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from spacy.tokens import Doc

from ...errors import CodecError
from ...projection.record import ENTS, Mention, Relation
from ...projection.relations import chained
from .. import files, records
from ..events import UNTYPED
from ..files import Entry, LineError
from ..options import Options
from ..records import Json, Record, Words

_HEAD = "#FORMAT=WebAnno TSV 3"
_USUAL = {"SP": "webanno.custom.Span|value", "RL": "webanno.custom.Relation|value"}
_OF_TOKENS = ("lexmorph", "segmentation", "syntax")  # DKPro's packages for tags, lemmas and parses.
_ROW = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d+)-(\d+)\t")
_VALUE = re.compile(r"((?:\\.|[^\\|[])+)(?:\[(\d+)(?:_(\d+))?\])?")
_RESERVED = re.compile(r"[][\\|_;*]|->")


def recognises(lines: Sequence[str], extension: str) -> bool:
    return bool(lines) and lines[0].startswith(_HEAD)


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    yield 1, partial(_parse, list(files.lines(path, options)), lang)


def _unescaped(cell: str) -> str:
    return re.sub(
        r"\\(.)", lambda found: {"t": "\t", "n": "\n", "r": "\r"}.get(found[1], found[1]), cell
    )


def _text(lines: list[tuple[int, str]]) -> bytes:
    """In UTF-16. Line breaks fill the gaps between sentences, of which the file knows nothing."""
    text, waiting = b"", []
    for _, line in lines:
        if line.startswith("#Text="):
            waiting.append(_unescaped(line.removeprefix("#Text=")))
        elif waiting and (row := _ROW.match(line)):
            gap = min(int(row[3]) - len(text) // 2, 1000)
            text += ("\n" * gap + "\n".join(waiting)).encode("utf-16-le")
            waiting = []
    return text


def _parse(lines: list[tuple[int, str]], lang: str) -> Doc:
    layers = [x[3:].split("=", 1) for _, x in lines if re.match("#T_(SP|CH|RL)=", x)]
    layers = [[kind, *about.split("|")] for kind, about in layers]
    units = _text(lines)
    text, rows, tokens, starts = units.decode("utf-16-le"), [], [], dict[str, int]()
    for number, line in lines:
        if not line.strip() or line.startswith("#"):
            continue
        row, cells = _ROW.match(line), line.rstrip("\t").split("\t")
        if not row or len(cells) < 3 + sum(max(len(layer) - 2, 1) for layer in layers):
            raise LineError("The line lacks some of its columns. Export the file again.", number)
        start, end = (
            len(units[: 2 * int(x)].decode("utf-16-le", "ignore")) for x in row.groups()[2:]
        )
        if text[start:end] != _unescaped(cells[2]):
            raise LineError("The token is not at its offsets in #Text. Export it again.", number)
        rows.append((cells[0], start, end, cells[3:]))
        starts.setdefault(row[1], start)
        tokens += [] if row[2] else [text[start:end]]
    mentions, relations, behind = _annotation(layers, rows)
    kept = [x for x in reversed(layers) if not _is_of_tokens(x)]
    names = {kind: "|".join([name, _label_of(features)]) for kind, name, *features in kept}
    record: Record = {"webanno": names or _USUAL, "behind": behind}
    mentions = records.grouped(mentions)
    return records.build(
        lang,
        words if (words := Words(tokens, text)).fits else text,
        record,
        mentions if kept else None,
        sentence_starts=starts.values(),
        relations=relations if "RL" in names or relations else None,
    )


def _is_of_tokens(layer: list[str]) -> bool:
    return any(f".{package}." in layer[1] for package in _OF_TOKENS)


def _label_of(features: list[str]) -> str:
    plain = [each for each in features if not each.startswith("BT_")]
    return "value" if "value" in plain or not plain else plain[0]


def _annotation(
    layers: list[list[str]], rows: list[tuple[str, int, int, list[str]]]
) -> tuple[list[Mention], list[Relation], list[str]]:
    """And the names of the layers and features that are not read."""
    spans: dict[str, Mention] = {}
    chains: dict[str, list[str]] = defaultdict(list)
    relations, behind, first = [], [], 0
    for kind, name, *features in layers:
        label, width = _label_of(features), max(len(features), 1)
        column, last = (
            first + (features.index(label) if label in features else 0),
            first + width - 1,
        )
        first, short = first + width, name.rpartition(".")[2]
        if _is_of_tokens([kind, name]):
            behind.append(f"the layer {short}")
            continue
        others = (x for x in features if x != label and not x.startswith("BT_") and kind != "CH")
        behind += [f"the feature {each}" for each in others]
        group = short if spans else ENTS
        for token, start, end, cells in (row for row in rows if row[3][column] != "_"):
            ends = _VALUE.findall(cells[last]) or [("", "", "")]
            for n, (value, number, _) in enumerate(_VALUE.findall(cells[column])):
                value = (UNTYPED if kind != "RL" else "") if value == "*" else _unescaped(value)
                if kind == "RL":
                    base, (other, head, child) = (
                        "".join(features[-1:])[3:],
                        ends[min(n, len(ends) - 1)],
                    )
                    pair = _id(base, other, head), _id(base, token, child)
                    relations.append(Relation(value, *pair, records.kind_of(value)))
                    continue
                link = ends[min(n, len(ends) - 1)][0].rpartition("->")[2] if kind == "CH" else ""
                id = _id(name, token, link or number)
                spans[id] = Mention(
                    spans[id].start if id in spans else start, end, value, group, id
                )
                chains[link.partition("-")[0]] += [id] * bool(link)
    if lost := next((end for each in relations for end in each.ends if end not in spans), None):
        raise CodecError(f"A relation names the span {lost}, which is not there. Export it again.")
    relations += [link for members in chains.values() for link in chained(members)]
    return list(spans.values()), relations, behind


def _id(layer: str, token: str, number: str) -> str:
    """A span of one token needs no number."""
    return f"{layer.rpartition('.')[2]} " + (token if number in ("", "0") else f"[{number}]")


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterable[Mention]:
    """All records make one document, with one layer of spans and one of relations."""
    offset = sentences = spans = 0
    with files.create(path) as file:
        for number, doc in enumerate(docs):
            if not number:
                names: Json = _USUAL | records.record_of(doc).get("webanno", {})
                base = names["SP"].partition("|")[0]
                file.write(f"{_HEAD}.3\n#T_SP={names['SP']}\n#T_RL={names['RL']}|BT_{base}\n\n")
            file.writelines(line + "\n" for line in _lines(doc, offset, sentences, spans))
            offset += _length(doc.text) + 1
            sentences += len(records.sentence_edges(doc, Words.of(doc))) - 1
            spans += len(records.mentions_of(doc))
    return ()


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _escaped(text: str) -> str:
    return _RESERVED.sub(r"\\\g<0>", text).replace("\t", r"\t").replace("\n", r"\n")


def _lines(doc: Doc, offset: int, sentences: int, spans: int) -> Iterator[str]:
    """The numbers count what earlier records took."""
    words, text = Words.of(doc), doc.text
    edges = list(pairwise(records.sentence_edges(doc, words)))
    names = [
        f"{sentences + s}-{n - a + 1}" for s, (a, b) in enumerate(edges, 1) for n in range(a, b)
    ]
    numbers = {mention: n for n, mention in enumerate(records.mentions_of(doc), spans + 1)}
    cells: dict[tuple[int, int], list[str]] = defaultdict(list)  # By token and column.
    for mention, number in numbers.items():
        for token in range(*words.to_words(mention)[:2]):
            cells[token, 0].append(f"{_escaped(mention.label)}[{number}]")
    for relation, head, child in records.links_of(doc):
        first, token = words.to_words(head).start, words.to_words(child).start
        cells[token, 1].append(_escaped(relation.label) or "*")
        cells[token, 2].append(f"{names[first]}[{numbers[head]}_{numbers[child]}]")
    for first, last in edges:
        sentence = text[words.ranges[first][0] : words.ranges[last - 1][1]]
        plain = sentence.replace("\\", "\\\\").replace("\t", r"\t").replace("\r", r"\r")
        yield from ("", *(f"#Text={line}" for line in plain.split("\n")))
        for token, (start, end) in enumerate(words.ranges[first:last], first):
            place = "-".join(str(offset + _length(text[:edge])) for edge in (start, end))
            columns = ("|".join(cells[token, column]) or "_" for column in range(3))
            yield "\t".join([names[token], place, _escaped(text[start:end]), *columns, ""])
