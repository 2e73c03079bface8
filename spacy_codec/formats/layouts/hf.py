"""JSON records as Hugging Face datasets have them: tokens with tags, or a question with answers."""

import warnings
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.extensions import RESULT
from ...text import tags
from .. import records
from ..documents import squad
from ..files import brief, require, require_words
from ..options import Options
from ..records import CharSpan, Json, RecordFields, Words
from ..resolver import ReadState
from . import linking
from .schema import LAYOUTS, Schema

TAGS = ("ner_tags", "tags", "labels", "ner")
TOKENS = ("tokens", "words", "token")
_TEXTS = ("sentence", "text")  # These are tokens too, if they are lists with tags beside them.
_RELATIONS = {"relations": LAYOUTS["spert"].relations}  # They number the spans from the left.
_ANSWER = {"text": str, "answer_start": int}
_IGNORED = (-100, -1)  # The integer tags that training passes over, and that a test set has.


def tokens_key(values: Json) -> str | None:
    lists = [key for key in (*TOKENS, *_TEXTS) if isinstance(values.get(key), list)]
    for key in (key for key in lists if all(isinstance(word, str) for word in values[key])):
        if key in TOKENS or _other_key(values, key, ()):
            return key
    return None


def tags_key(values: Json, numbered: Collection[str] = ()) -> str | None:
    """Where a record has its tags, if its tokens are plain strings. `numbered` keys have names."""
    if not (tokens := tokens_key(values)):
        return None
    for key in TAGS:
        found = values.get(key)
        is_flat = isinstance(found, list) and not any(isinstance(t, list | dict) for t in found)
        if key in values and (key == TAGS[0] or "text" not in values or (is_flat and found)):
            return key if is_flat or key == TAGS[0] else _other_key(values, tokens, numbered) or ""
    is_only_text = tokens == TOKENS[0] and "text" not in values
    return _other_key(values, tokens, numbered) or ("" if is_only_text else None)


def _other_key(values: Json, tokens: str, numbered: Collection[str]) -> str | None:
    lists = {k: v for k, v in values.items() if isinstance(v, list) and k != tokens}
    found = (key for key, value in lists.items() if key in numbered or tags.are_tags(value))
    return next((key for key in found if "chunk" not in key), None)


def spaced_key(values: Json, text: str) -> str | None:
    """Where a record has tags for the words between its text's spaces: in a string, or a list."""
    for key, value in values.items():
        found = records.unspaced(value) if isinstance(value, str) else value
        if isinstance(found, list) and tags.are_tags(found):
            is_sequence = len(found) > 1 and "O" in map(tags.normal, found)
            fits = len(found) == len(records.unspaced(text))
            if is_sequence or (fits and all(map(tags.TAG.fullmatch, found))):
                return key
    return None


def parse_spaced(values: Json, key: str, text: str, record: RecordFields, lang: str) -> Doc:
    given = values.pop(key)
    found = records.unspaced(given) if isinstance(given, str) else given
    scheme = tags.guess_scheme(list(map(tags.normal, found)))
    record["jsonl"].update(spaced=key, scheme=scheme, string=isinstance(given, str))
    return records.from_tags(lang, Words(records.unspaced(text), text), found, record)


def dump_spaced(
    doc: Doc, format_data: Json, text_key: str, options: Options
) -> tuple[Json, list[CharSpan]]:
    words, found, lost = records.to_tags(doc, options.scheme or format_data["scheme"])
    tagged = records.spaced(found, "_") if format_data["string"] else found
    return {text_key: records.spaced(words), format_data["spaced"]: tagged}, lost


def parse(values: Json, key: str, record: RecordFields, state: ReadState) -> Doc:
    """Build the Doc, taking what it holds out of `values`. What is left of those passes through."""
    source = str(tokens_key(values))
    tokens = require_words(values, source)
    has_text = "text" in values and source != "text"
    words = Words(tokens, require(values, "text", str, "") if has_text else "")
    given = require(values, key, list) if key else []
    names = state.options.label_names or state.label_names.get(key)
    found = [_name(tag, names) for tag in given]
    is_bare = not any(tags.normal(tag)[1:2] == "-" for tag in names or found)
    found = [tags.prefixed(tag, "io" if is_bare else "") for tag in found]
    scheme = "io" if is_bare and set(found) - {"O", "-"} else tags.guess_scheme(found)
    format_data = {"tags": key, "scheme": scheme, "text": has_text, "words": source}
    if names and not all(isinstance(tag, str) for tag in given or [0]):
        format_data["names"] = list(names)
    if is_hidden := bool(given) and all(tag == _IGNORED[1] for tag in given):
        format_data["ignored"] = _IGNORED[1]
    record["jsonl"].update(format_data)
    as_read = {name: values.pop(name) for name in (source, "text", key) if name in values}
    for name, value in list(values.items()):  # Parts of speech and the like.
        is_parallel = isinstance(value, list) and len(value) == len(tokens)
        if is_parallel and name.endswith(("pos_tags", "chunk_tags", "langs")):
            as_read[name] = values.pop(name)
            record["behind"] = [*record.get("behind", ()), f"the field {name}"]
    record["verbatim"] = {**record.get("verbatim", {}), "lists": as_read, "tags": found}
    if is_hidden or not key:
        return records.build(state.lang, words, record, sentence_starts=[0])
    mentions, missing = records.tagged(words, found)
    relations = linking.take(values, record["jsonl"], mentions, words, state)
    return records.build(
        state.lang,
        words,
        record,
        mentions,
        missing=missing,
        sentence_starts=[0],
        relations=relations,
    )


def _name(tag: Any, names: Sequence[str] | None) -> str:
    if isinstance(tag, str) and tag.strip() and not tag.isdecimal():
        return tag
    if tag in _IGNORED:
        return tags.UNKNOWN
    number = require({"tag": tag}, "tag", int)
    if not names:
        raise CodecError(
            "The tags are integers. Say what they stand for, as in --label-names O,B-PER,I-PER."
        )
    if not 0 <= number < len(names):
        raise CodecError(f"The tag {number} has no name: --label-names lists {len(names)}.")
    return names[number]


def dump(doc: Doc, format_data: Json, options: Options) -> tuple[Json, list[CharSpan]]:
    """The tokens and tags, and the spans that tags cannot hold."""
    as_read = records.verbatim(doc)
    names = names_for(format_data, options)
    scheme = options.scheme or (_scheme_of(names) if names else format_data.get("scheme"))
    if scheme == "iob2" and format_data.get("scheme") == "iob1" and not options.scheme:
        scheme = "iob1"  # It has the same tags.
    words, found, lost = records.to_tags(doc, scheme)
    values = {**as_read.get("lists", {}), format_data.get("words", TOKENS[0]): words}
    if format_data.get("text"):
        values.setdefault("text", doc.text)
    is_same = "tags" in as_read and tags.decode(as_read["tags"]) == tags.decode(found)
    is_only_text = format_data.get("tags") == "" and records.is_blank(doc)
    if (options.scheme or tags.UNKNOWN in found or not is_same) and not is_only_text:
        values[key_for(format_data)] = _numbers(found, names, doc, options) if names else found
    if doc._.codec_relations is not None:
        is_own = "linking" in format_data and "tags" in format_data
        linked = Schema.model_validate(format_data["linking"] if is_own else _RELATIONS)
        flat = records.flatten(x for x in records.mentions_of(doc) if x.group != linking.ENDS)[0]
        ends: Json = {x.id: {} for x in records.mentions_of(doc) if linked.span_specs[0].has_place}
        numbers = ends | {mention.id: {"index": n} for n, mention in enumerate(flat)}
        values |= linking.dump(doc, linked, is_own, Words.of(doc), numbers)
    return values, lost


def key_for(format_data: Json) -> str:
    return format_data.get("tags") or TAGS[0]


def names_for(format_data: Json, options: Options) -> Sequence[str] | None:
    """What the tags are numbered by. Those that were read as strings stay strings."""
    return (
        None
        if "tags" in format_data and "names" not in format_data
        else options.label_names or format_data.get("names")
    )


def _scheme_of(names: Sequence[str]) -> str:
    """Return the scheme that a list of classes was made for."""
    found = [tags.normal(name) for name in names if tags.is_tag(name) and tags.normal(name) != "O"]
    prefixes = {tag[0] for tag in found}
    if not prefixes - {"B", "I"}:
        return "iob2" if "B" in prefixes else "iob1" if prefixes else "io"
    return tags.guess_scheme(found)


def with_all_tags(names: Sequence[str], options: Options) -> list[str]:
    """Add the tags that a label lacks at the end, so that the others keep their numbers.

    A label whose spans are all one word long may have no `I-` tag, and a translation can need it.
    """
    known = list(map(tags.normal, names))
    labels = dict.fromkeys(tag[2:] for tag in known if tags.TAG.fullmatch(tag) and tag != "O")
    prefixes = dict.fromkeys(tags.SCHEMES[options.scheme or _scheme_of(names)])
    needed = (f"{prefix}-{label}" for label in labels for prefix in prefixes)
    return [*names, *(tag for tag in needed if tag not in known)]


def _numbers(found: Sequence[str], names: Sequence[str], doc: Doc, options: Options) -> list[int]:
    """Number tags. Only where the user gave the names, and no file stores them, is none added."""
    is_stored = options.format == "parquet"
    listed = names if options.label_names and not is_stored else with_all_tags(names, options)
    numbers = {tags.normal(name): n for n, name in enumerate(listed)}
    numbers |= {name: n for n, name in enumerate(listed)}
    numbers[tags.UNKNOWN] = records.record_of(doc).get("jsonl", {}).get("ignored", _IGNORED[0])
    has_no_edges = _scheme_of(names) in ("io", "iob1")
    for before, tag in pairwise(["O", *found]):
        if tag not in numbers and has_no_edges and tag == f"B-{before.removeprefix('I-')}":
            numbers[tag] = numbers[before]
            message = "Neighbouring spans of one label are joined, as the classes have no B- tags."
        elif tag not in numbers:
            longer = ",".join([*names, tag])
            raise CodecError(
                f"The tag {tag} has no number. Add it at the end: --label-names {longer}"
            )
        elif numbers[tag] >= len(names) and not is_stored:
            message = f"The dataset's classes lack {tag}, so it is written as {numbers[tag]}."
        else:
            continue
        if RESULT in doc.user_data:  # And not for the examples with which a run tries its output.
            warnings.warn(message, stacklevel=1)
    return [numbers[tag] for tag in found]


def has_answers(values: Json) -> bool:
    match values.get("answers"):
        case {"answer_start": _} | [{"answer_start": _}, *_]:
            return True
    return False


def parse_answers(values: Json, text: str, record: RecordFields, state: ReadState) -> Doc:
    """SQuAD with a question a line, and its answers as parallel lists or a list of objects."""
    answers = values.pop("answers")
    if isinstance(answers, list):
        record["jsonl"]["listed"] = True
        answers = {key: [require(x, key, kind) for x in answers] for key, kind in _ANSWER.items()}
    texts, starts = require(answers, "text", list), require(answers, "answer_start", list)
    if len(texts) != len(starts):
        raise CodecError(f"Each answer needs a text and an answer_start: {brief(answers)}.")
    given = [{"text": x, "answer_start": start} for x, start in zip(texts, starts, strict=True)]
    mentions = squad.parse_answers(given, text, str(values.get("id", "")), state)
    record["jsonl"]["answers"] = len(mentions)
    return records.build(state.lang, text, record, mentions)


def dump_answers(doc: Doc, format_data: Json) -> tuple[Json | None, list[CharSpan]]:
    """The answers, or None if all were dropped: the question must not pass for unanswerable."""
    spans = doc.spans.get(squad.ANSWERS, ())
    answers = {"text": [s.text for s in spans], "answer_start": [s.start_char for s in spans]}
    rest = [mention for mention in records.mentions_of(doc) if mention.group != squad.ANSWERS]
    listed = [{"text": span.text, "answer_start": span.start_char} for span in spans]
    return (
        {"answers": listed if format_data.get("listed") else answers}
        if spans or not format_data["answers"]
        else None
    ), rest
