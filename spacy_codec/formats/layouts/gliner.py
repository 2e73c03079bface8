"""GLiNER's records: tokens, and spans of them with an inclusive end."""

from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from .. import records
from ..files import brief, need, need_words
from ..parsing import Parsing
from ..records import Json, Mention, Record, Words


def recognises(values: Json) -> bool:
    return "tokenized_text" in values and "ner" in values


def parse(values: Json, record: Record, parsing: Parsing) -> Doc:
    words = Words(need_words(values, "tokenized_text"))
    mentions = [mention_of(item, words) for item in need(values, "ner", list, [])]
    del values["tokenized_text"], values["ner"]
    grouped = records.grouped(mentions, parsing.options.spans_key)
    return records.build(parsing.lang, words, record, grouped)


def mention_of(item: Any, words: Words) -> Mention:
    match item:
        case [int() as first, int() as last, str() as label, *_] if first <= last:
            if first >= 0 and last < len(words.words):
                return words.to_chars(Mention(first, last + 1, label))
    raise CodecError(
        f"{brief(item)} is no span of the {len(words.words)} tokens. Give its first token and its "
        "last, counted from 0, and a label."
    )


def dump(doc: Doc, own: Json) -> tuple[Json, list[Mention]]:
    words = Words.of(doc)
    mentions = sorted(map(words.to_words, records.mentions_of(doc)))
    return {"tokenized_text": words.words, "ner": [[a, b - 1, x] for a, b, x, *_ in mentions]}, []
