"""Records as Hugging Face datasets have them: tokens with tags, or a question with answers."""

import warnings
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.extensions import RESULT
from ...text import tags
from ...text.words import split_overlapping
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
_RELATIONS = {"relations": LAYOUTS["spert"].relations}  # An end is a span's index in the text.
_ANSWER = {"text": str, "answer_start": int}
_IGNORED = (-100, -1)  # The tags of tokens that the loss ignores, and of a hidden test set.


def tokens_key(values: Json) -> str | None:
    """Return the key of a record's list of tokens, if it has one."""
    lists = [key for key in (*TOKENS, *_TEXTS) if isinstance(values.get(key), list)]
    for key in (key for key in lists if all(isinstance(word, str) for word in values[key])):
        if key in TOKENS or _other_key(values, key, ()):
            return key
    return None


def tags_key(values: Json, numbered: Collection[str] = ()) -> str | None:
    """Return the key of a record's tags, "" if it has only tokens, or None for another dialect.

    numbered: The keys for which the dataset has label names.
    """
    if not (tokens := tokens_key(values)):
        return None
    for key in TAGS:
        found = values.get(key)
        is_flat = isinstance(found, list) and not any(isinstance(t, list | dict) for t in found)
        is_unambiguous = key == TAGS[0]  # The other keys may hold spans or classes.
        if key in values and (is_unambiguous or "text" not in values or (is_flat and found)):
            return key if is_flat or is_unambiguous else _other_key(values, tokens, numbered) or ""
    has_only_tokens = tokens == TOKENS[0] and "text" not in values
    return _other_key(values, tokens, numbered) or ("" if has_only_tokens else None)


def _other_key(values: Json, tokens: str, numbered: Collection[str]) -> str | None:
    """Return the key of a list of tags that has no usual name. Chunk tags do not count."""
    lists = {k: v for k, v in values.items() if isinstance(v, list) and k != tokens}
    found = (key for key, value in lists.items() if key in numbered or tags.are_tags(value))
    return next((key for key in found if "chunk" not in key), None)


def spaced_key(values: Json, text: str) -> str | None:
    """Return the key of a string or list of tags for the words between the text's spaces."""
    for key, value in values.items():
        found = records.split_tokens(value) if isinstance(value, str) else value
        if isinstance(found, list) and tags.are_tags(found):
            is_sequence = len(found) > 1 and "O" in map(tags.normal, found)
            fits = len(found) == len(records.split_tokens(text))
            if is_sequence or (fits and all(map(tags.TAG.fullmatch, found))):
                return key
    return None


def parse_spaced(values: Json, key: str, text: str, record: RecordFields, lang: str) -> Doc:
    given = values.pop(key)
    found = records.split_tokens(given) if isinstance(given, str) else given
    scheme = tags.guess_scheme(list(map(tags.normal, found)))
    record["jsonl"].update(spaced=key, scheme=scheme, string=isinstance(given, str))
    return records.from_tags(lang, Words(records.split_tokens(text), text), found, record)


def dump_spaced(
    doc: Doc, format_data: Json, text_key: str, options: Options
) -> tuple[Json, list[CharSpan]]:
    words, found, lost = records.to_tags(doc, options.scheme or format_data["scheme"])
    tagged = records.join_tokens(found, "_") if format_data["string"] else found
    return {text_key: records.join_tokens(words), format_data["spaced"]: tagged}, lost


def parse(values: Json, key: str, record: RecordFields, state: ReadState) -> Doc:
    """Build a record's Doc, and remove its fields from `values`. The rest pass through."""
    source = str(tokens_key(values))
    tokens = require_words(values, source)
    has_text = "text" in values and source != "text"
    words = Words(tokens, require(values, "text", str, "") if has_text else "")
    given = require(values, key, list) if key else []
    names = state.options.label_names or state.label_names.get(key)
    found = [_name(tag, names) for tag in given]
    has_no_prefixes = not any(tags.normal(tag)[1:2] == "-" for tag in names or found)
    found = [tags.prefixed(tag, "io" if has_no_prefixes else "") for tag in found]
    scheme = "io" if has_no_prefixes and set(found) - {"O", "-"} else tags.guess_scheme(found)
    format_data = {"tags": key, "scheme": scheme, "text": has_text, "words": source}
    if names and not all(isinstance(tag, str) for tag in given or [0]):
        format_data["names"] = list(names)
    if is_hidden := bool(given) and all(tag == _IGNORED[1] for tag in given):
        format_data["ignored"] = _IGNORED[1]
    record["jsonl"].update(format_data)
    as_read = {name: values.pop(name) for name in (source, "text", key) if name in values}
    for name, value in list(values.items()):  # Set aside other per-token lists.
        is_parallel = isinstance(value, list) and len(value) == len(tokens)
        if is_parallel and name.endswith(("pos_tags", "chunk_tags", "langs")):
            as_read[name] = values.pop(name)
            record["behind"] = [*record.get("behind", ()), f"the field {name}"]
    record["verbatim"] = {**record.get("verbatim", {}), "lists": as_read, "tags": found}
    if is_hidden or not key:
        return records.build(state.lang, words, record, sentence_starts=[0])
    spans, missing = records.decode_tags(words, found)
    relations = linking.take(values, record["jsonl"], spans, words, state)
    return records.build(
        state.lang,
        words,
        record,
        spans,
        missing=missing,
        sentence_starts=[0],
        relations=relations,
    )


def _name(tag: Any, names: Sequence[str] | None) -> str:
    """Return a tag as a string, looking up an integer in the label names."""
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
    """Return a Doc's tokens and tags as fields, and the spans that tags cannot encode."""
    as_read = records.verbatim(doc)
    names = names_for(format_data, options)
    scheme = options.scheme or (_scheme_of(names) if names else format_data.get("scheme"))
    if scheme == "iob2" and format_data.get("scheme") == "iob1" and not options.scheme:
        scheme = "iob1"  # IOB1 and IOB2 have the same label names.
    words, found, lost = records.to_tags(doc, scheme)
    values = {**as_read.get("lists", {}), format_data.get("words", TOKENS[0]): words}
    if format_data.get("text"):
        values.setdefault("text", doc.text)
    is_same = "tags" in as_read and tags.decode(as_read["tags"]) == tags.decode(found)
    is_only_text = format_data.get("tags") == "" and records.is_blank(doc)
    if (options.scheme or tags.UNKNOWN in found or not is_same) and not is_only_text:
        values[key_for(format_data)] = _numbers(found, names, doc, options) if names else found
    if doc._.codec_relations is not None:
        same_layout = "linking" in format_data and "tags" in format_data
        schema = Schema.model_validate(format_data["linking"] if same_layout else _RELATIONS)
        ends: Json = {
            span.id: {} for span in records.mentions_of(doc) if schema.span_specs[0].has_location
        }
        numbers = ends | {span.id: {"index": n} for n, span in enumerate(tagged_spans(doc))}
        values |= linking.dump(doc, schema, same_layout, Words.of(doc), numbers)
    return values, lost


def tagged_spans(doc: Doc) -> list[CharSpan]:
    """Return the spans that tags can encode. Relations refer to them by their index here."""
    return split_overlapping(x for x in records.mentions_of(doc) if x.group != linking.ENDS)[0]


def key_for(format_data: Json) -> str:
    return format_data.get("tags") or TAGS[0]


def names_for(format_data: Json, options: Options) -> Sequence[str] | None:
    """Return the label names that number the output's tags, or None if it has string tags."""
    if "tags" in format_data and "names" not in format_data:
        return None
    return options.label_names or format_data.get("names")


def _scheme_of(names: Sequence[str]) -> str:
    """Return the tagging scheme that a list of label names was made for."""
    found = [tags.normal(name) for name in names if tags.is_tag(name) and tags.normal(name) != "O"]
    prefixes = {tag[0] for tag in found}
    if not prefixes - {"B", "I"}:
        if "B" in prefixes:
            return "iob2"
        return "iob1" if prefixes else "io"
    return tags.guess_scheme(found)


def labels_in(names: Sequence[str]) -> list[str]:
    """Return the span labels that a list of tags has, such as `PER` for `B-PER`."""
    known = map(tags.normal, names)
    return list(dict.fromkeys(tag[2:] for tag in known if tags.TAG.fullmatch(tag) and tag != "O"))


def with_all_tags(names: Sequence[str], options: Options) -> list[str]:
    """Return the label names with each label's missing tags appended, so no index changes.

    A label whose spans are all one word long may have no `I-` tag, which a translation can need.
    """
    known = list(map(tags.normal, names))
    labels = labels_in(names)
    prefixes = dict.fromkeys(tags.SCHEMES[options.scheme or _scheme_of(names)])
    needed = (f"{prefix}-{label}" for label in labels for prefix in prefixes)
    return [*names, *(tag for tag in needed if tag not in known)]


def _numbers(found: Sequence[str], names: Sequence[str], doc: Doc, options: Options) -> list[int]:
    """Return the tags' indices. Missing names are appended, unless the user gave them for JSON."""
    is_stored = options.format == "parquet"
    listed = names if options.label_names and not is_stored else with_all_tags(names, options)
    numbers = {tags.normal(name): n for n, name in enumerate(listed)}
    numbers |= {name: n for n, name in enumerate(listed)}
    numbers[tags.UNKNOWN] = records.record_of(doc).get("jsonl", {}).get("ignored", _IGNORED[0])
    has_no_b_tags = _scheme_of(names) in ("io", "iob1")
    for before, tag in pairwise(["O", *found]):
        if tag not in numbers and has_no_b_tags and tag == f"B-{before.removeprefix('I-')}":
            numbers[tag] = numbers[before]
            message = "Neighbouring spans of one label are joined, as the classes have no B- tags."
        elif tag not in numbers:
            longer = ",".join(dict.fromkeys([*with_all_tags(names, options), tag]))
            raise CodecError(
                f"The tag {tag} has no number. Add the missing tags: --label-names {longer}"
            )
        elif numbers[tag] >= len(names) and not is_stored:
            message = f"The dataset's classes lack {tag}, so it is written as {numbers[tag]}."
        else:
            continue
        if RESULT in doc.user_data:  # A dry run's examples must not cause a warning.
            warnings.warn(message, stacklevel=1)
    return [numbers[tag] for tag in found]


def has_answers(values: Json) -> bool:
    match values.get("answers"):
        case {"answer_start": _} | [{"answer_start": _}, *_]:
            return True
    return False


def parse_answers(values: Json, text: str, record: RecordFields, state: ReadState) -> Doc:
    """Build the Doc of one SQuAD question, whose answers are parallel lists or objects."""
    answers = values.pop("answers")
    if isinstance(answers, list):
        record["jsonl"]["listed"] = True
        answers = {key: [require(x, key, kind) for x in answers] for key, kind in _ANSWER.items()}
    texts, starts = require(answers, "text", list), require(answers, "answer_start", list)
    if len(texts) != len(starts):
        raise CodecError(f"Each answer needs a text and an answer_start: {brief(answers)}.")
    given = [{"text": x, "answer_start": start} for x, start in zip(texts, starts, strict=True)]
    spans = squad.parse_answers(given, text, str(values.get("id", "")), state)
    record["jsonl"]["answers"] = len(spans)
    return records.build(state.lang, text, record, spans)


def dump_answers(doc: Doc, format_data: Json) -> tuple[Json | None, list[CharSpan]]:
    """Return the answers, or None if all were lost, as the question would look unanswerable."""
    spans = doc.spans.get(squad.ANSWERS, ())
    answers = {"text": [s.text for s in spans], "answer_start": [s.start_char for s in spans]}
    rest = [span for span in records.mentions_of(doc) if span.group != squad.ANSWERS]
    listed = [{"text": span.text, "answer_start": span.start_char} for span in spans]
    if format_data["answers"] and not spans:
        return None, rest
    return {"answers": listed if format_data.get("listed") else answers}, rest
