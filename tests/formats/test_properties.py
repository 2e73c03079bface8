"""Every reader, on generated records and on damaged files."""

import csv
import io
import json
import random
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import mkdtemp

import damage
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from layout_samples import LINKS_ONLY
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.formats.layouts import dialects
from spacy_codec.text.tokens import blank

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
WORDS = ["#", "#a", "O", "1", "e\u0301", "北京", "مصر", "😀", '"', "a,b", "=", "a\xa0b", "-", "\\"]
# A sentence is a list of phrases, each with a label or none.
phrases = st.tuples(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=3), st.sampled_from(["", "PER", "a/b-c"])
)
corpora = st.lists(st.lists(phrases, min_size=1, max_size=4), min_size=1, max_size=3)


def make(sentence):
    words = [word for phrase, _ in sentence for word in phrase]
    spaces = [pair != ("北京", "北京") for pair in pairwise(words)]
    doc = Doc(blank("xx").vocab, words=words, spaces=[*spaces, False])
    ends = accumulate(len(phrase) for phrase, _ in sentence)
    spans = [(label, end - len(ws), end) for (ws, label), end in zip(sentence, ends, strict=True)]
    doc.ents = [span for span in spans if span[0]]
    return doc


def spans(doc):
    found = [*doc.ents, *(span for group in doc.spans.values() for span in group)]
    return doc.text, sorted((span.start_char, span.end_char) for span in found)


def as_squad(docs):
    def qas(doc):
        answers = [[{"text": ent.text, "answer_start": ent.start_char}] for ent in doc.ents]
        return [{"id": str(i), "question": "?", "answers": a} for i, a in enumerate(answers)]

    paragraphs = [{"context": doc.text, "qas": qas(doc)} for doc in docs]
    return json.dumps({"data": [{"paragraphs": paragraphs}]})


def as_events(docs):
    def line(doc):
        found = [{"id": f"m{e.start}", "start": e.start, "end": e.end} for e in doc.ents]
        events = [
            {"id": "e", "event_type": "E", "trigger": m, "arguments": [{"entity_id": "m0"}]}
            for m in found[1:2]
            if found[0]["id"] == "m0"
        ]
        mentions = [m for m in found if not events or m is not found[1]]
        words = [token.text for token in doc]
        return json.dumps({"tokens": words, "entity_mentions": mentions, "event_mentions": events})

    return "\n".join(map(line, docs))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.spacy", {}),
        *(("a.conll", {"scheme": scheme}) for scheme in ("iob1", "iob2", "bioes", "biluo")),
        *(
            ("a.jsonl", {"format": dialect})
            for dialect in dialects.NAMES
            if dialect not in LINKS_ONLY
        ),
        *(
            ("a.json", {"format": name})
            for name in ("spacy-pairs", "label-studio", "spacy2", "snips")
        ),
        *((f"a.{kind}", {"format": "token-rows"}) for kind in ("csv", "tsv", "xlsx")),
        *((f"a.{kind}", {"format": "label-studio-min"}) for kind in ("csv", "tsv", "xlsx")),
        *((f"a.{kind}", {"format": "hf"}) for kind in ("csv", "parquet")),
        *(("folder", {"format": name}) for name in ("brat", "parallel", "datasets")),
        *((name, {}) for name in ("a.yml", "a.parquet", "a.jsonl.gz", "a.conll.gz")),
        ("a.txt", {"format": "pubtator"}),
        ("a.iob", {"format": "pipes"}),
    ],
)
@seeded
@given(corpus=corpora)
def test_what_is_written_is_read(tmp_path, name, options, corpus):
    docs = [make(sentence) for sentence in corpus]
    path = Path(mkdtemp(dir=tmp_path), name)
    formats.write(docs, path, formats.Options(**options))
    again = list(formats.read(path, "xx"))
    assert list(map(spans, again)) == list(map(spans, docs))
    assert [e.label_ for d in again for e in d.ents] == [e.label_ for d in docs for e in d.ents]


@pytest.mark.parametrize("render", [as_squad, as_events])
@seeded
@given(corpus=corpora)
def test_linked_formats_keep_their_offsets(load, dump, render, corpus):
    docs = [make(sentence) for sentence in corpus]
    again = load("a.json", dump(load("a.json", render(docs)), "b.json"))
    assert list(map(spans, again)) == list(map(spans, docs))


cells = st.text("ab é\"',;|\\\u2028", max_size=8).map("x{}".format)


@seeded
@given(rows=st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=4))
def test_tables_and_text_keep_their_cells(load, dump, rows):
    table = [("premise", "hypothesis", "label"), *rows]
    commas = io.StringIO()
    csv.writer(commas, lineterminator="\n").writerows(table)
    for name, content in [
        ("a.csv", commas.getvalue()),
        ("a.tsv", "".join("\t".join(row) + "\n" for row in table)),
        ("a.txt", "".join(row[0] + "\n" for row in rows)),
    ]:
        docs = load(name, content)
        assert [doc.text for doc in docs] == [row[0] for row in rows]
        assert dump(docs, name) == content


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", damage.SAMPLES)
def test_damaged_files_are_read_or_refused(tmp_path, name):
    rng = random.Random(0)
    assert sum(damage.is_read(name, tmp_path, rng) for _ in range(40)) < 40
