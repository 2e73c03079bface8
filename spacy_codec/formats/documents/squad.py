"""SQuAD and MRQA JSON. Each paragraph is a Doc.

Each question is a further text field, named by the question's id. An answer has that id as its
`id_`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ...errors import CodecError
from ...pipeline.hf.reader import ANSWER
from ...records.record import ANSWERS
from ...text.tokens import tokenize
from .. import files, records
from ..files import Entry, require, to_json
from ..layouts.mapper import value_at
from ..options import Options
from ..records import CharSpan, Json, RecordFields, Words
from ..resolver import ReadState

# The keys of an MRQA question that are not stored, because they are rebuilt on writing.
_MRQA = ("id", "question_tokens", "answers", "detected_answers")
GROUPS = (ANSWERS, "plausible_answers")  # A question's lists of answers. Each is a span group.


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    top, state = files.load_json(path, options), ReadState(lang, options)
    for article_number, article in enumerate(require(top, "data", list), 1):
        for paragraph_number, paragraph in enumerate(require(article, "paragraphs", list), 1):
            # What writing needs to restore the file. `None` keeps the position of a list's key.
            format_data = {
                "top": {**top, "data": None},
                "article": {**article, "paragraphs": None},
                "n": article_number,
            }
            yield (
                f"article {article_number}, paragraph {paragraph_number}",
                partial(_parse, paragraph, format_data, state),
            )
    state.offsets.check_file(path)


def read_mrqa(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    """Read MRQA, which has a header line and then one paragraph on each line."""
    state, top = ReadState(lang, options), {"data": None}
    for where, load in files.json_values(path, options):
        if where == 1 and "header" in (values := files.require_object(load())):
            top = {**values, **top}
        else:
            format_data = {"top": top, "article": {"title": "", "paragraphs": None}, "n": 1}
            yield where, partial(_parse_mrqa, load, format_data, state)
    state.offsets.check_file(path)


def _parse_mrqa(load: Callable[[], Any], format_data: Json, state: ReadState) -> Doc:
    paragraph = files.require_object(load())
    context, qas = require(paragraph, "context", str), []
    for qa in require(paragraph, "qas", list):
        found = (
            span
            for answer in require(qa, "detected_answers", list)
            for span in require(answer, "char_spans", list)
        )
        # MRQA gives the offsets of an answer's first and last characters.
        offsets = ((value_at(span, "0", int), value_at(span, "1", int)) for span in found)
        answers = [
            {"text": context[first : last + 1], "answer_start": first} for first, last in offsets
        ]
        if not all(answer["text"] for answer in answers):
            raise CodecError(f"An answer to {files.brief(qa)} lies outside the text. Correct it.")
        rest = {key: value for key, value in qa.items() if key not in _MRQA}
        qas.append({"id": qa.get("qid"), **rest, "answers": answers})
    paragraph.pop("context_tokens", None)
    doc = _parse({**paragraph, "qas": qas}, format_data, state)
    doc._.codec_record["mrqa"] = True
    return doc


def write_mrqa(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    with files.create(path) as file:
        for number, doc in enumerate(docs):
            if not number:
                file.write(to_json({"header": _format_data(doc)["top"].get("header", {})}) + "\n")
            paragraph, lost = _dump(doc)
            yield from lost
            words = Words.of(doc)
            tokens = [[x, at] for x, (at, _) in zip(words.words, words.ranges, strict=True)]
            qas = [_mrqa_question(qa, words, doc.lang_ or "xx") for qa in paragraph["qas"]]
            file.write(to_json(paragraph | {"context_tokens": tokens, "qas": qas}) + "\n")


def _mrqa_question(qa: Json, words: Words, lang: str) -> Json:
    found: dict[str, Json] = {}
    for text, start in ((each["text"], each["answer_start"]) for each in qa[ANSWERS]):
        first, end = words.to_words(CharSpan(start, start + len(text), ""))[:2]
        answer = found.setdefault(text, {"text": text, "char_spans": [], "token_spans": []})
        answer["char_spans"].append([start, start + len(text) - 1])
        answer["token_spans"].append([first, end - 1])
    question, id = qa["question"], qa.pop("id", None)
    tokens = [[question[a:b], a] for a, b in tokenize(question, lang)]
    rebuilt = {
        "question_tokens": tokens,
        "answers": list(found),
        "detected_answers": [*found.values()],
    }
    return {"qid": id, **qa, **rebuilt}


def _parse(paragraph: Any, format_data: Json, state: ReadState) -> Doc:
    context = require(paragraph, "context", str)
    questions, texts, spans = {}, {}, []
    for number, qa in enumerate(require(paragraph, "qas", list), 1):
        question = require(qa, "question", str)
        id = str(qa.get("id", f"#{number}"))
        if id in questions:
            raise CodecError(f"Two questions have the id {id!r}. Give each its own.")
        questions[id], texts[id] = {**qa, "question": None}, question
        try:
            for group in GROUPS:
                answers = require(qa, group, list, [])
                spans += parse_answers(answers, context, id, state, group)
                if not all(map(_is_given, answers)):
                    questions[id][group] = list(filter(_is_given, answers))
        except CodecError as error:
            raise CodecError(f"Question {id}: {error}") from None
    record: RecordFields = {
        "meta": {key: value for key, value in paragraph.items() if key not in ("context", "qas")},
        "keys": list(paragraph),
        "squad": {**format_data, "questions": questions},
    }
    return records.build(state.lang, context, record, spans, fields=texts)


def parse_answers(
    answers: list[Any], context: str, id: str, state: ReadState, group: str = ANSWERS
) -> list[CharSpan]:
    """Return the spans of the answers to question `id`, correcting offsets that miss their text."""
    spans = []
    for answer in filter(_is_given, answers):
        text = answer["text"]
        start = require(answer, "answer_start", int) if answer.get("answer_start") != -1 else -1
        offsets = state.offsets.locate(context, start, start + len(text), text, repair=True)
        spans.append(CharSpan(*offsets, ANSWER, group, id))
    return spans


def _is_given(answer: Any) -> bool:
    """Return whether an answer has text. Some tools write an empty one where there is none."""
    return bool(require(answer, "text", str).strip())


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    docs = iter(docs)
    first = list(islice(docs, 1))
    top = _format_data(first[0])["top"] if first else {"data": None}
    with files.create(path) as file:
        before, after = _around(top, "data")
        file.write(before)
        articles = groupby(
            chain(first, docs), lambda doc: (_format_data(doc)["n"], _format_data(doc)["article"])
        )
        for article_index, ((_, article), paragraphs) in enumerate(articles):
            opening, closing = _around(article, "paragraphs")
            file.write((",\n" if article_index else "\n") + opening)
            for paragraph_index, doc in enumerate(paragraphs):
                paragraph, lost = _dump(doc)
                file.write((",\n" if paragraph_index else "\n") + to_json(paragraph))
                yield from lost
            file.write(closing)
        file.write(after + "\n")


def _format_data(doc: Doc) -> Json:
    if format_data := records.record_of(doc).get("squad"):
        return format_data
    raise CodecError(
        "Only records read from SQuAD JSON can be written as it. Use .jsonl or .spacy."
    )


def _around(values: Json, key: str) -> tuple[str, str]:
    """Return the JSON of an object before and after the items of its list `key`, for streaming."""
    members = [f"{to_json(name)}: {to_json(value)}" for name, value in values.items()]
    at = list(values).index(key)
    before, after = [*members[:at], f"{to_json(key)}: ["], ["]", *members[at + 1 :]]
    return "{" + ", ".join(before), ", ".join(after) + "}"


def _dump(doc: Doc) -> tuple[Json, list[CharSpan]]:
    """Return a Doc's paragraph object, and the spans that are not answers to its questions."""
    found = defaultdict(list)
    for span in records.mentions_of(doc):
        found[span.group, span.id].append(span)
    texts, qas = doc._.codec_fields or {}, []
    for id, original in _format_data(doc)["questions"].items():
        if id not in texts:
            continue
        qa = {**original, "question": texts[id]}
        for group in GROUPS:
            spans, old = found.pop((group, id), []), original.get(group) or []
            if spans or old:
                extras = old if len(old) == len(spans) else [{}] * len(spans)
                qa[group] = [_answer(doc, *both) for both in zip(spans, extras, strict=True)]
        # A question that lost all its answers is omitted, as it would look unanswerable.
        if qa.get(ANSWERS) or not original.get(ANSWERS):
            qas.append(qa)
    values = records.output_fields(doc, {"context": doc.text, "qas": qas})
    paragraph = {key: value for key, value in values.items() if key not in texts}
    return {**paragraph, "context": doc.text, "qas": qas}, list(chain(*found.values()))


def _answer(doc: Doc, span: CharSpan, original: Json) -> Json:
    answer = {
        **original,
        "text": doc.text[span.start : span.end],
        "answer_start": span.start,
    }
    return {**answer, "answer_end": span.end} if "answer_end" in answer else answer
