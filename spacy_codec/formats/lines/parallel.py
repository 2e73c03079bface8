"""Line-parallel files: words in one, tags in another, and intents after the tags or in a third."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path

from spacy.tokens import Doc

from ...errors import CodecError
from ...text import tags
from .. import files, records
from ..files import Entry
from ..options import Options
from ..records import CharSpan, Json, Words, join_tokens, split_tokens

USUAL = ("seq.in", "seq.out", "label")
# The parts of their names by which the files differ, as in text.en and label.en.
_NAMES = [
    USUAL,
    ("text", "label", "intent"),
    ("text", "labels", "intents"),
    ("words", "tags", "intents"),
    ("tokens", "tags", "intents"),
    ("sentences", "labels", "intents"),
]


def files_of(path: Path) -> list[Path]:
    """Return the files of a corpus, given its folder or its file of words."""
    given = sorted(path.iterdir()) if path.is_dir() else [path]
    sets = []
    for file in filter(Path.is_file, given):
        for first, *others in (names for names in _NAMES if names[0] in file.name):
            tagged, intents = (file.with_name(file.name.replace(first, x)) for x in others)
            if tagged.is_file() and _holds_tags(tagged):
                sets.append([file, tagged, *filter(Path.is_file, [intents])])
    if len(sets) > 1:
        listed = " or ".join(found[0].name for found in sets[:3])
        raise CodecError(f"{path}: The folder holds several corpora. Name one file: {listed}.")
    return sets[0] if sets else []


def _holds_tags(path: Path) -> bool:
    """Return whether a file holds tag sequences, as opposed to one class on each line."""
    with suppress(CodecError):
        rows = [
            split_tokens(line.split("\t")[0]) for line in files.head(path)[:200] if line.strip()
        ]
        tagged = [row for row in rows if tags.are_tags(row)]
        return 2 * len(tagged) > len(rows)
    return False


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    if not (found := files_of(path)):
        raise CodecError("It has no file of tags beside it. Name them as seq.in and seq.out.")
    format_data = {"names": [file.name for file in found]}
    columns = ((line for _, line in files.lines(file, options)) for file in found)
    for number, lines in enumerate(zip_longest(*columns), 1):
        if None in lines and any(line and line.strip() for line in lines):
            short = found[lines.index(None)].name
            raise files.LineError(f"{short} has ended. Give the files the same lines.", number)
        if any(line and line.strip() for line in lines):
            yield number, partial(_parse, lines, format_data, lang)


def _parse(lines: Sequence[str], format_data: Json, lang: str) -> Doc:
    tagged, _, intent = lines[1].partition("\t")
    found = split_tokens(tagged)
    format_data = {**format_data, "scheme": tags.guess_scheme(list(map(tags.normal, found)))}
    try:
        doc = records.from_tags(
            lang, Words(split_tokens(lines[0])), found, {"parallel": format_data}
        )
    except CodecError as error:
        raise CodecError(f"With this line of {format_data['names'][1]}: {error}") from None
    return records.with_intent(doc, "".join(lines[2:]).strip() or intent.strip())


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    path.mkdir(exist_ok=True)
    with ExitStack() as stack:
        opened: list = []
        for doc in docs:
            format_data = records.record_of(doc).get("parallel", {})
            names = [Path(name).name for name in format_data.get("names", USUAL)]
            opened = opened or [stack.enter_context(files.create(path / name)) for name in names]
            words, found, lost = records.to_tags(doc, options.scheme or format_data.get("scheme"))
            yield from lost
            lines, intent = [join_tokens(words), join_tokens(found, "_")], records.intent_of(doc)
            if opened[2:]:
                lines.append(intent)
            elif intent:
                lines[1] += f"\t{intent}"
            for file, line in zip(opened, lines, strict=True):
                file.write(line + "\n")
