"""brat's standoff files. A record is a `.txt` file with its `.ann`; a span's `id_` is its `T1`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count, filterfalse
from pathlib import Path

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.extensions import missing_of
from ...records.record import ARGUMENT, Relation
from ...records.relations import chained
from .. import files, records
from ..events import TRIGGERS
from ..files import Entry
from ..options import Options
from ..records import CharSpan, Json
from ..resolver import ReadState

_SPAN = re.compile(r"(T[^\t]*)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\t(.*))?")
_LINK = re.compile(r"[REAMN#*][^\t]*\t.*")


def pair_of(path: Path) -> list[Path]:
    """A `.txt` or `.ann` file and its partner, if it has one."""
    if path.suffix not in (".txt", ".ann"):
        return []
    both = [path.with_suffix(".txt"), path.with_suffix(".ann")]
    return both if all(map(Path.is_file, both)) else []


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    state, folder = ReadState(lang, options), path if path.is_dir() else path.parent
    found = [*path.rglob("*.txt"), *path.rglob("*.ann")] if path.is_dir() else [path]
    for name in sorted({file.relative_to(folder).with_suffix(".ann") for file in found}):
        if not any(part.startswith(".") for part in name.parts):
            yield name.as_posix(), partial(_parse, folder, name, state)


def _parse(folder: Path, name: Path, state: ReadState) -> Doc:
    """A text with no `.ann` is unannotated."""
    source, notes = folder / name.with_suffix(".txt"), folder / name
    if not source.is_file():
        raise CodecError(f"It has no {source.name} beside it. Add that, or remove this file.")
    records.check_size(source.stat().st_size // 4, 0)  # A character has at most four bytes.
    mentions, links = [], []
    try:
        text = files.whole(source, state.options)
        for number, line in files.lines(notes, state.options) if notes.is_file() else ():
            if span := _SPAN.fullmatch(line):
                mentions += _fragments(span, text, state)
            elif _LINK.fullmatch(line):
                links.append(line)
            elif line.strip():
                raise CodecError(
                    f"Line {number} is no annotation: {files.brief(line)}. Correct it."
                )
    except files.LineError as error:
        raise CodecError(f"Line {error.line} of it or of its text: {error}") from None
    ids = {*(mention.id for mention in mentions), *(line.split("\t")[0] for line in links)}
    if broken := next((line for line in links if not ids.issuperset(_targets(line))), None):
        raise CodecError(
            f"{files.brief(broken)} names an id that is not there. Correct or remove it."
        )
    if lost := next((x for x in relations_in(links) if not ids.issuperset(x.ends)), None):
        raise CodecError(f"A link called {lost.label!r:.40} lacks one of its ends. Correct it.")
    format_data = {"name": name.with_suffix("").as_posix(), "links": links}
    grouped = records.grouped(mentions, state.options.spans_key) if notes.is_file() else None
    return records.build(state.lang, text, {"brat": format_data}, grouped)


def _fragments(span: re.Match[str], text: str, state: ReadState) -> list[CharSpan]:
    """Those that only white space parts are one span. Others share an id."""
    id, label, offsets, rest = span.groups()
    mentions: list[CharSpan] = []
    pairs = [list(map(int, pair.split())) for pair in offsets.split(";")]
    for start, end in pairs:
        expected = rest if rest is None or len(pairs) == 1 else rest[: end - start]
        rest = rest and rest[end - start + 1 :]
        start, end = state.locate(text, start, end, expected)
        if mentions and mentions[-1].end <= start and not text[mentions[-1].end : start].strip():
            start = mentions.pop().start
        mentions.append(CharSpan(start, end, label, id=id))
    return mentions


def relations_in(lines: Sequence[str]) -> Iterator[Relation]:
    """An end that is an event is that event's trigger."""
    triggers = _triggers(lines)
    return (each for line in lines for each in _relations(line, triggers))


def _triggers(lines: Sequence[str]) -> dict[str, str]:
    events = ((line.split("\t")[0], _targets(line)) for line in lines if line[0] == "E")
    return {id: targets[0] for id, targets in events if targets}


def _relations(line: str, triggers: dict[str, str]) -> list[Relation]:
    label, *parts = line.split("\t")[1].split() or [""]
    roles = [(role, triggers.get(id, id)) for role, _, id in (x.rpartition(":") for x in parts)]
    if line[0] == "R" and len(roles) == 2:
        return [Relation(label, roles[0][1], roles[1][1], records.kind_of(label))]
    if line[0] == "E":
        return [Relation(role, label.rpartition(":")[2], id, ARGUMENT) for role, id in roles]
    return chained((id for _, id in roles), label) if line[0] == "*" else []


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterable[CharSpan]:
    path.mkdir(exist_ok=True)
    for number, doc in enumerate(docs, 1):
        format_data = records.record_of(doc).get("brat", {})
        name = Path(format_data.get("name") or f"{number:07}")
        if name.is_absolute() or ".." in name.parts or (path / f"{name}.txt").exists():
            name = Path(f"{number:07}-{name.name}")
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        with files.create(path / f"{name}.txt") as text:
            text.write(doc.text)
        if missing_of(doc):
            continue
        with files.create(path / f"{name}.ann") as notes:
            spans, ids = _spans(doc, format_data)
            links = _relinked(format_data.get("links", ()), doc, ids)
            lines = [*spans.values(), *_links(links, set(spans))]
            notes.writelines(line + "\n" for line in lines)
    return ()


def _spans(doc: Doc, format_data: Json) -> tuple[dict[str, str], dict[CharSpan, str]]:
    """Each one's line, by its id; and each mention's id."""
    mentions, by_id = sorted(records.mentions_of(doc)), defaultdict(list)
    taken = {mention.id for mention in mentions if format_data and mention.id.startswith("T")}
    triggers = set(_triggers(format_data.get("links", ())).values())
    triggers |= {x.head.id for x in records.links_of(doc) if x.relation.kind == ARGUMENT}
    free = (f"T{n}" for n in count(1) if f"T{n}" not in taken)
    for mention in mentions:
        by_id[mention.id if mention.id in taken else next(free)].append(mention)
    lines, text = {}, doc.text
    for id, parts in by_id.items():
        # A fragment cannot hold a line break.
        found = [x for m in parts for x in re.compile(r"[^\r\n]+").finditer(text, m.start, m.end)]
        offsets = ";".join(f"{each.start()} {each.end()}" for each in found)
        is_trigger = parts[0].group == TRIGGERS or parts[0].id in triggers
        label = (_event_name if is_trigger else _name)(parts[0].label)
        lines[id] = f"{id}\t{label} {offsets}\t{' '.join(each[0] for each in found)}"
    return lines, {mention: id for id, parts in by_id.items() for mention in parts}


def _relinked(lines: Sequence[str], doc: Doc, ids: dict[CharSpan, str]) -> Iterator[str]:
    """The lines as read, less the relations that the Doc no longer has, and with its others."""
    now = [x._replace(head=ids[a], child=ids[b], more={}) for x, a, b in records.links_of(doc)]
    triggers, written = _triggers(lines), []
    labels = {id: mention.label for mention, id in ids.items()}
    as_read = list(relations_in(lines))
    new_roles = [x for x in now if x.kind == ARGUMENT and x not in as_read]
    for line in lines:
        found = _relations(line, triggers)
        if line[0] == "E":  # An event may do without an argument.
            id, event, *arguments = line.split()
            label, _, trigger = event.rpartition(":")
            kept = (x for x, each in zip(arguments, found, strict=False) if each in now)
            roles = [x.rpartition(":")[::2] for x in kept]
            # A new or relabelled argument joins its trigger's first event.
            added = [x for x in new_roles if x.head == trigger and x not in written]
            roles += [(x.label, x.child) for x in added]
            written += added
            yield _event(id, [(labels.get(trigger, label), trigger), *roles])
        elif all(each in now for each in found):
            yield line
        else:
            continue
        written += found
    new, taken = [each for each in now if each not in written], {x.split("\t")[0] for x in lines}
    events, pairs = (
        filterfalse(taken.__contains__, map(x.format, count(1))) for x in ("E{}", "R{}")
    )
    heads = {each.head for each in new if each.kind == ARGUMENT}
    for mention, id in ids.items():
        if id in heads or (mention.group == TRIGGERS and id not in triggers.values()):
            format_data = (x for x in new if x.kind == ARGUMENT and x.head == id)
            yield _event(
                next(events), [(mention.label, id), *((x.label, x.child) for x in format_data)]
            )
    for each in (each for each in new if each.kind != ARGUMENT):
        if not each.is_of_cluster:
            yield f"{next(pairs)}\t{_name(each.label)} Arg1:{each.head} Arg2:{each.child}"
        else:
            yield f"*\t{_name(each.label)} {each.head} {each.child}"


def _name(label: str) -> str:
    return "_".join(label.split()) or "Relation"


def _event_name(label: str) -> str:
    """Replace colons, at which brat splits an event's type or role from its span."""
    return _name(label).replace(":", "_")


def _event(id: str, parts: Iterable[tuple[str, str]]) -> str:
    """Return the line of an event, from its type and trigger and then its roles and arguments."""
    return f"{id}\t" + " ".join(f"{_event_name(label)}:{target}" for label, target in parts)


def _links(lines: Iterable[str], spans: set[str]) -> list[str]:
    """The relations, events, attributes and notes that refer to nothing that is gone."""
    as_read = list(lines)
    while True:
        ids = spans | {line.split("\t")[0] for line in as_read}
        whole = [line for line in as_read if ids.issuperset(_targets(line))]
        if len(whole) == len(as_read):
            return as_read
        as_read = whole


def _targets(line: str) -> list[str]:
    """An attribute or a link to a database has one, and after that a value."""
    body = line.split("\t")[1]
    found = re.findall(r"(?<=[ :])[TER]\d+(?!\S)", body)
    return found[:1] if line[0] in "AMN" else found
