"""spaCy 2's JSON training format. Each paragraph is a record."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...text import tags
from .. import files, records
from ..files import Entry, require
from ..options import Options
from ..records import CharSpan, Json, Words


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    top = files.load_json(path, options)
    for document_index, document in enumerate(top if isinstance(top, list) else [top]):
        for paragraph_number, paragraph in enumerate(require(document, "paragraphs", list), 1):
            format_data = {"n": document_index, "id": document.get("id", document_index)}
            yield (
                f"document {document_index + 1}, paragraph {paragraph_number}",
                partial(_parse, paragraph, format_data, lang),
            )


def _parse(paragraph: Any, format_data: Json, lang: str) -> Doc:
    sentences = [require(each, "tokens", list) for each in require(paragraph, "sentences", list)]
    tokens = [token for sentence in sentences for token in sentence]
    words = Words([require(x, "orth", str) for x in tokens], require(paragraph, "raw", str, ""))
    found = [require(token, "ner", str, "") or tags.UNKNOWN for token in tokens]
    spans, missing = records.decode_tags(words, found)
    first_tokens = {id(sentence[0]) for sentence in sentences if sentence}
    starts = [words.ranges[n][0] for n, token in enumerate(tokens) if id(token) in first_tokens]
    cats = {require(x, "label", str): x.get("value") for x in require(paragraph, "cats", list, [])}
    if not all(isinstance(value, int | float) for value in cats.values()):
        raise CodecError("Each of 'cats' needs a number as its 'value'.")
    record: Any = {"spacy2": format_data, "verbatim": {"tokens2": tokens}}
    doc = records.build(lang, words, record, spans, missing=missing, sentence_starts=starts)
    doc.cats = cats
    return doc


def write(docs: Iterable[Doc], path: Path, options: Options) -> list[CharSpan]:
    lost: list[CharSpan] = []

    def document_of(numbered: tuple[int, Doc]) -> tuple[Any, Any]:
        format_data = records.record_of(numbered[1]).get(
            "spacy2", dict.fromkeys(("n", "id"), numbered[0])
        )
        return format_data["n"], format_data["id"]

    documents = (
        {"id": id, "paragraphs": [_paragraph(doc, lost) for _, doc in members]}
        for (_, id), members in groupby(enumerate(docs), document_of)
    )
    files.write_array(documents, path)
    return lost


def _paragraph(doc: Doc, lost: list[CharSpan]) -> Json:
    words, found, rest = records.to_tags(doc, "biluo")
    lost += rest
    old = records.verbatim(doc).get("tokens2") or [{}] * len(words)
    opening = {token.idx for token in doc if token.is_sent_start}
    sentences: list[Json] = []
    for index, (start, _) in enumerate(Words.of(doc).ranges):
        if not sentences or (start in opening and found[index][0] not in "IL"):
            sentences.append({"tokens": [], "brackets": []})
        sentences[-1]["tokens"].append(
            {**old[index], "id": index, "orth": words[index], "ner": found[index]}
        )
    cats = [{"label": label, "value": value} for label, value in doc.cats.items()]
    return {"raw": doc.text, "sentences": sentences, "cats": cats}
