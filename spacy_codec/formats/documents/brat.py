"""brat standoff. A record is a `.txt` file with its `.ann`, and a span's `id_` is its `T` id."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.extensions import missing_of
from ...records.record import ARGUMENT, Relation
from ...records.relations import chained
from .. import files, records
from ..files import Entry
from ..options import Options
from ..records import TRIGGERS, CharSpan, Json
from ..resolver import ReadState

_SPAN = re.compile(r"(T[^\t]*)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\t(.*))?")
_LINK = re.compile(r"[REAMN#*][^\t]*\t.*")


def pair_of(path: Path) -> list[Path]:
    """Return the `.txt` and `.ann` files that a path belongs to, if both exist."""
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
    """Build the Doc of one text. It is unannotated if it has no `.ann` file."""
    source, annotations = folder / name.with_suffix(".txt"), folder / name
    if not source.is_file():
        raise CodecError(f"It has no {source.name} beside it. Add that, or remove this file.")
    records.check_size(source.stat().st_size // 4, 0)  # A character has at most four bytes.
    spans, links = [], []
    try:
        text = files.whole(source, state.options)
        for number, line in (
            files.lines(annotations, state.options) if annotations.is_file() else ()
        ):
            if match := _SPAN.fullmatch(line):
                spans += _fragments(match, text, state)
            elif _LINK.fullmatch(line):
                links.append(line)
            elif line.strip():
                raise CodecError(
                    f"Line {number} is no annotation: {files.brief(line)}. Correct it."
                )
    except files.LineError as error:
        raise CodecError(f"Line {error.line} of it or of its text: {error}") from None
    ids = {*(span.id for span in spans), *(line.split("\t")[0] for line in links)}
    if broken := next((line for line in links if not ids.issuperset(_targets(line))), None):
        raise CodecError(
            f"{files.brief(broken)} names an id that is not there. Correct or remove it."
        )
    if dangling := next((x for x in relations_in(links) if not ids.issuperset(x.ends)), None):
        raise CodecError(f"A link called {dangling.label!r:.40} lacks one of its ends. Correct it.")
    format_data = {"name": name.with_suffix("").as_posix(), "links": links}
    grouped = (
        records.assign_groups(spans, state.options.spans_key) if annotations.is_file() else None
    )
    return records.build(state.lang, text, {"brat": format_data}, grouped)


def _fragments(line: re.Match[str], text: str, state: ReadState) -> list[CharSpan]:
    """Return a span's fragments, which share its id. Those separated only by spaces are merged."""
    id, label, offsets, rest = line.groups()
    spans: list[CharSpan] = []
    pairs = [list(map(int, pair.split())) for pair in offsets.split(";")]
    for start, end in pairs:
        expected = rest if rest is None or len(pairs) == 1 else rest[: end - start]
        rest = rest and rest[end - start + 1 :]
        start, end = state.offsets.locate(text, start, end, expected)
        if spans and spans[-1].end <= start and not text[spans[-1].end : start].strip():
            start = spans.pop().start
        spans.append(CharSpan(start, end, label, id=id))
    return spans


def relations_in(lines: Sequence[str]) -> Iterator[Relation]:
    """Yield the relations in annotation lines. An end that is an event becomes its trigger."""
    triggers = _triggers(lines)
    return (each for line in lines for each in _relations(line, triggers))


def _triggers(lines: Sequence[str]) -> dict[str, str]:
    """Map each event's id to the id of its trigger."""
    events = ((line.split("\t")[0], _targets(line)) for line in lines if line[0] == "E")
    return {id: targets[0] for id, targets in events if targets}


def _relations(line: str, triggers: dict[str, str]) -> list[Relation]:
    label, *parts = line.split("\t")[1].split() or [""]
    roles = [(role, triggers.get(id, id)) for role, _, id in (x.rpartition(":") for x in parts)]
    if line[0] == "R" and len(roles) == 2:
        return [Relation(label, roles[0][1], roles[1][1], records.relation_kind(label))]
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
        with files.create(path / f"{name}.ann") as annotations:
            span_lines, ids = _spans(doc, format_data)
            links = _relinked(format_data.get("links", ()), doc, ids)
            lines = [*span_lines.values(), *_links(links, set(span_lines))]
            annotations.writelines(line + "\n" for line in lines)
    return ()


def _spans(doc: Doc, format_data: Json) -> tuple[dict[str, str], dict[CharSpan, str]]:
    """Return the `T` lines by their ids, and the id that each span is written with."""
    spans, by_id = sorted(records.mentions_of(doc)), defaultdict(list)
    taken = {span.id for span in spans if format_data and span.id.startswith("T")}
    triggers = set(_triggers(format_data.get("links", ())).values())
    triggers |= {x.head.id for x in records.links_of(doc) if x.relation.kind == ARGUMENT}
    free = _free_ids("T", taken)
    for span in spans:
        by_id[span.id if span.id in taken else next(free)].append(span)
    lines, text = {}, doc.text
    for id, parts in by_id.items():
        # A fragment cannot hold a line break.
        found = [x for m in parts for x in re.compile(r"[^\r\n]+").finditer(text, m.start, m.end)]
        offsets = ";".join(f"{each.start()} {each.end()}" for each in found)
        is_trigger = parts[0].group == TRIGGERS or parts[0].id in triggers
        label = (_event_name if is_trigger else _name)(parts[0].label)
        lines[id] = f"{id}\t{label} {offsets}\t{' '.join(each[0] for each in found)}"
    return lines, {span: id for id, parts in by_id.items() for span in parts}


def _relinked(lines: Sequence[str], doc: Doc, ids: dict[CharSpan, str]) -> Iterator[str]:
    """Yield the original link lines whose relations the Doc still has, and lines for new ones."""
    current = [x._replace(head=ids[a], child=ids[b], more={}) for x, a, b in records.links_of(doc)]
    triggers, written = _triggers(lines), []
    labels = {id: span.label for span, id in ids.items()}
    as_read = list(relations_in(lines))
    new_roles = [x for x in current if x.kind == ARGUMENT and x not in as_read]
    for line in lines:
        found = _relations(line, triggers)
        if line[0] == "E":  # An event may do without an argument.
            id, event, *arguments = line.split()
            label, _, trigger = event.rpartition(":")
            kept = (x for x, relation in zip(arguments, found, strict=False) if relation in current)
            roles = [x.rpartition(":")[::2] for x in kept]
            # A new or relabelled argument joins its trigger's first event.
            added = [x for x in new_roles if x.head == trigger and x not in written]
            roles += [(x.label, x.child) for x in added]
            written += added
            yield _event(id, [(labels.get(trigger, label), trigger), *roles])
        elif all(relation in current for relation in found):
            yield line
        else:
            continue
        written += found
    new = [relation for relation in current if relation not in written]
    taken = {line.split("\t")[0] for line in lines}
    event_ids, relation_ids = _free_ids("E", taken), _free_ids("R", taken)
    heads = {relation.head for relation in new if relation.kind == ARGUMENT}
    for span, id in ids.items():
        if id in heads or (span.group == TRIGGERS and id not in triggers.values()):
            event_roles = (x for x in new if x.kind == ARGUMENT and x.head == id)
            yield _event(
                next(event_ids), [(span.label, id), *((x.label, x.child) for x in event_roles)]
            )
    for relation in (relation for relation in new if relation.kind != ARGUMENT):
        label, head, child = _name(relation.label), relation.head, relation.child
        if relation.is_of_cluster:
            yield f"*\t{label} {head} {child}"
        else:
            yield f"{next(relation_ids)}\t{label} Arg1:{head} Arg2:{child}"


def _free_ids(prefix: str, taken: set[str]) -> Iterator[str]:
    return (f"{prefix}{n}" for n in count(1) if f"{prefix}{n}" not in taken)


def _name(label: str) -> str:
    return "_".join(label.split()) or "Relation"


def _event_name(label: str) -> str:
    """Replace colons, at which brat splits an event's type or role from its span."""
    return _name(label).replace(":", "_")


def _event(id: str, parts: Iterable[tuple[str, str]]) -> str:
    """Return the line of an event, from its type and trigger and then its roles and arguments."""
    return f"{id}\t" + " ".join(f"{_event_name(label)}:{target}" for label, target in parts)


def _links(lines: Iterable[str], spans: set[str]) -> list[str]:
    """Return the lines of relations, events, attributes and notes whose targets all still exist."""
    kept = list(lines)
    while True:
        ids = spans | {line.split("\t")[0] for line in kept}
        valid = [line for line in kept if ids.issuperset(_targets(line))]
        if len(valid) == len(kept):
            return kept
        kept = valid


def _targets(line: str) -> list[str]:
    """Return the ids that a line refers to. An attribute or normalisation has only one."""
    body = line.split("\t")[1]
    found = re.findall(r"(?<=[ :])[TER]\d+(?!\S)", body)
    return found[:1] if line[0] in "AMN" else found
