"""JSON records as Hugging Face datasets have them: tokens with tags, or a question with answers."""

from collections.abc import Sequence
from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..segment import tags
from . import records, squad
from .files import brief, need, need_words
from .options import Options
from .records import Json, Mark, Record, Words

_KEYS = ("ner_tags", "tags", "labels", "ner")
_IGNORED = -100  # The integer tag that training passes over.


def tags_key(values: Json) -> str | None:
    """Where a record has its tags, if its tokens are plain strings."""
    tokens = values.get("tokens")
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        return None
    for key in _KEYS:
        found = values.get(key)
        is_flat = isinstance(found, list) and not any(isinstance(t, list | dict) for t in found)
        if key in values and (key == _KEYS[0] or "text" not in values or (is_flat and found)):
            return key
    return None if "text" in values else ""


def parse(values: Json, key: str, record: Record, lang: str, options: Options) -> Doc:
    """Build the Doc, taking what it holds out of `values`. What is left of those passes through."""
    tokens = need_words(values, "tokens")
    words = Words(tokens, need(values, "text", str, ""))
    given = need(values, key, list) if key else []
    if key and len(given) != len(tokens):
        raise CodecError(f"There are {len(tokens)} tokens but {len(given)} tags. Give each one.")
    names = options.label_names
    found = [_name(tag, names) for tag in given]
    is_bare = not any(tag[1:2] in ("-", "_") for tag in names or found) and set(found) - {"O", "-"}
    scheme = "io" if is_bare else tags.guess_scheme(found)
    found = [tags.check(tags.prefixed(tag, scheme)) for tag in found]
    own = {"tags": key, "scheme": scheme, "text": "text" in values}
    if names and not all(isinstance(tag, str) for tag in given or [0]):
        own["names"] = list(names)
    record["jsonl"].update(own)
    kept = {name: values.pop(name) for name in ("tokens", "text", key) if name in values}
    for name, value in list(values.items()):  # Parts of speech and the like.
        if (
            isinstance(value, list)
            and len(value) == len(tokens)
            and name.endswith(("tags", "langs"))
        ):
            kept[name] = values.pop(name)
    record["verbatim"] = {**record.get("verbatim", {}), "lists": kept, "tags": found}
    marks = [words.to_chars(mark) for mark in tags.decode(found)] if key else None
    missing = [words.ranges[i] for i, tag in enumerate(found) if tag == tags.UNKNOWN]
    return records.build(lang, words, record, marks, missing=missing, sentence_starts=[0])


def _name(tag: Any, names: Sequence[str] | None) -> str:
    if isinstance(tag, str) and tag.strip() and not tag.isdecimal():
        return tag
    if tag == _IGNORED:
        return tags.UNKNOWN
    number = need({"tag": tag}, "tag", int)
    if not names:
        raise CodecError(
            "The tags are integers. Say what they stand for, as in --label-names O,B-PER,I-PER."
        )
    if not 0 <= number < len(names):
        raise CodecError(f"The tag {number} has no name: --label-names lists {len(names)}.")
    return names[number]


def dump(doc: Doc, own: Json, options: Options) -> tuple[Json, list[Mark]]:
    """The tokens and tags, and the spans that tags cannot hold."""
    words, kept = Words.of(doc), records.verbatim(doc)
    flat, rest = records.flatten(words.to_words(mark) for mark in records.marks_of(doc))
    placed = [mark[:3] for mark in flat]
    key = own.get("tags") or _KEYS[0]
    values = {**kept.get("lists", {}), "tokens": words.words}
    if own.get("text"):
        values.setdefault("text", doc.text)
    gaps = [words.to_words(Mark(*gap, "")) for gap in records.missing_of(doc)]
    is_same = "tags" in kept and [mark[:3] for mark in tags.decode(kept["tags"])] == placed
    if options.scheme or gaps or not is_same:
        scheme = options.scheme or own.get("scheme", "iob2")
        found = tags.encode(flat, len(words.words), scheme, gaps)
        names = own.get("names") if "tags" in own else options.label_names
        values[key] = [_number(tag, names) for tag in found] if names else found
    return values, [mark for mark in rest if mark[:3] not in placed]


def _number(tag: str, names: Sequence[str]) -> int:
    if tag != tags.UNKNOWN and tag not in names:
        raise CodecError(f"The tag {tag} has no number. Add it to --label-names {','.join(names)}.")
    return _IGNORED if tag == tags.UNKNOWN else names.index(tag)


def parse_answers(values: Json, text: str, record: Record, lang: str) -> Doc:
    """SQuAD with a question a line, and its answers as parallel lists."""
    answers = values.pop("answers")
    texts, starts = need(answers, "text", list), need(answers, "answer_start", list)
    if len(texts) != len(starts):
        raise CodecError(f"Each answer needs a text and an answer_start: {brief(answers)}.")
    marks = [
        squad.parse_answer({"text": answer, "answer_start": start}, text, str(values.get("id", "")))
        for answer, start in zip(texts, starts, strict=True)
    ]
    record["jsonl"]["answers"] = len(marks)
    return records.build(lang, text, record, marks)


def dump_answers(doc: Doc, own: Json) -> tuple[Json | None, list[Mark]]:
    """The answers, or None if all were dropped: the question must not pass for unanswerable."""
    spans = doc.spans.get(squad.ANSWERS, ())
    answers = {"text": [s.text for s in spans], "answer_start": [s.start_char for s in spans]}
    rest = [mark for mark in records.marks_of(doc) if mark.group != squad.ANSWERS]
    return ({"answers": answers} if spans or not own["answers"] else None), rest
