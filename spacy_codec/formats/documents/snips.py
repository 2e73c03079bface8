"""SNIPS JSON, from the benchmark or from Snips NLU. Each utterance is a record."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ...pipeline.extensions import get_projection
from ...text.words import split_overlapping
from .. import files, records
from ..files import Entry, require, require_object
from ..options import Options
from ..records import CharSpan, Json


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    top = require_object(files.load_json(path, options))
    is_dataset = isinstance(top.get("intents"), dict)
    intents = top["intents"] if is_dataset else top
    rest = {key: value for key, value in top.items() if is_dataset and key != "intents"}
    for intent in intents:
        holder = (intents[intent], "utterances") if is_dataset else (intents, intent)
        for number, utterance in enumerate(require(*holder, list), 1):
            format_data = {"dataset": is_dataset, "rest": rest}
            rest = {}  # Only the first record carries the rest of the file.
            where = f"intent {intent}, utterance {number}"
            yield where, partial(_parse, utterance, intent, format_data, lang)


def _parse(utterance: Any, intent: str, format_data: Json, lang: str) -> Doc:
    text, spans, kinds = "", [], {}
    for piece in require(utterance, "data", list):
        start, text = len(text), text + require(piece, "text", str)
        if label := require(piece, "slot_name", str, "") or require(piece, "entity", str, ""):
            spans.append(CharSpan(start, len(text), label))
            if "slot_name" in piece:
                kinds[label] = piece.get("entity", label)
    meta = {key: value for key, value in utterance.items() if key != "data"}
    doc = records.build(lang, text, {"meta": meta, "snips": {**format_data, "kinds": kinds}}, spans)
    return records.with_intent(doc, intent)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    intents: dict[str, list[Json]] = {}
    top: Json = {}
    for doc in docs:
        format_data = records.record_of(doc).get("snips", {})
        flat, rest = split_overlapping(records.mentions_of(doc))
        yield from rest
        utterance = {"data": list(_pieces(doc.text, flat, format_data.get("kinds", {})))}
        intent = records.intent_of(doc) or "unknown"
        intents.setdefault(intent, []).append(
            records.output_fields(doc, utterance) if format_data else utterance
        )
        if format_data.get("dataset"):
            top |= {**format_data["rest"], "intents": None}
            if projection := get_projection(doc):
                top["language"] = projection["target_lang"]
    if top:
        top["intents"] = {name: {"utterances": found} for name, found in intents.items()}
    with files.create(path) as file:
        file.write(files.to_json(top or intents) + "\n")


def _pieces(text: str, spans: list[CharSpan], kinds: Json) -> Iterator[Json]:
    """Yield a text's consecutive chunks, of which the slots have labels."""
    done = 0
    for start, end, label, *_ in spans:
        if done < start:
            yield {"text": text[done:start]}
        slot = {"slot_name": label} if kinds else {}
        yield {"text": text[start:end], "entity": kinds.get(label, label), **slot}
        done = end
    if text[done:]:
        yield {"text": text[done:]}
