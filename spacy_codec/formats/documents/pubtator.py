"""PubTator. A record's text is its title, a line break, and its abstract."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from spacy.tokens import Doc

from ...errors import CodecError
from .. import files, records
from ..files import Entry, LineError
from ..options import Options
from ..records import CharSpan, Json, RecordFields
from ..resolver import ReadState

_TEXT = re.compile(r"([^|\t]+)\|([ta])\|(.*)")


def recognises(lines: Sequence[str], extension: str) -> bool:
    found = [_TEXT.fullmatch(line) for line in lines if line.strip()][:2]
    return [each and each[2] for each in found] == ["t", "a"]


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    state = ReadState(lang, options)
    lines = files.non_blank_lines(path, options)
    for _, members in groupby(lines, lambda each: re.split(r"[|\t]", each[1], maxsplit=1)[0]):
        block = list(members)
        yield block[0][0], partial(_parse, block, state)


def _parse(block: list[tuple[int, str]], state: ReadState) -> Doc:
    parts = [found for _, line in block[:2] if (found := _TEXT.fullmatch(line))]
    if [part[2] for part in parts] not in (["t"], ["t", "a"]):
        raise CodecError("A document starts with the lines ID|t|title and ID|a|abstract. Add them.")
    text, spans, links = "\n".join(part[3] for part in parts).removesuffix("\n"), [], []
    composites: Json = {}  # The parts of composite mentions, such as "renal and hepatic failure".
    for number, line in block[len(parts) :]:
        cells = line.split("\t")
        try:
            if len(cells) > 4 and all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells[1:3]):
                offsets = state.offsets.locate(text, int(cells[1]), int(cells[2]), cells[3])
                spans.append(CharSpan(*offsets, cells[4], kb_id="".join(cells[5:6])))
                composites |= {str(offsets): cells[6:]} if cells[6:] else {}
            elif len(cells) > 3 and not cells[1].isdecimal():  # It links concepts, not spans.
                links.append(cells[1:])
            else:
                raise CodecError("A mention has an id, a start, an end, its text and its type.")
        except CodecError as error:
            raise LineError(str(error), number) from None
    record: RecordFields = {"meta": {"id": parts[0][1]}, "pubtator": {"links": links}}
    record["verbatim"] = {"parts": composites} if composites else {}
    grouped = records.assign_groups(spans, state.options.spans_key)
    return records.build(state.lang, text, record, grouped)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterable[CharSpan]:
    with files.create(path) as file:
        previous = None
        for number, doc in enumerate(docs, 1):
            record = records.record_of(doc)
            id = re.sub(r"[|\s]", "_", str(record.get("meta", {}).get("id", ""))) or str(number)
            previous = id = f"{id}_{number}" if id == previous else id
            title, _, abstract = map(_one_line, doc.text.partition("\n"))
            file.write(f"{id}|t|{title}\n{id}|a|{abstract}\n")
            text, parts = _one_line(doc.text), records.verbatim(doc).get("parts", {})
            for start, end, label, _, _, kb_id in sorted(records.mentions_of(doc)):
                more = parts.get(str((start, end)), [])
                cells = [id, str(start), str(end), text[start:end], label]
                cells += [kb_id, *more] if kb_id or more else []
                file.write("\t".join(map(_one_line, cells)) + "\n")
            for link in record.get("pubtator", {}).get("links", ()):
                file.write("\t".join([id, *link]) + "\n")
            file.write("\n")
    return ()


def _one_line(text: str) -> str:
    return re.sub(r"[\t\r\n]", " ", text)
