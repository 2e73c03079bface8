"""The shipped ranker on sample.tsv, which is model-written and model-labelled.

F1 moves only when a choice does. The mean confidence moves when any feature does, so it is pinned
too. After the ranker is rebuilt, copy the new figures here.
"""

import re
from pathlib import Path

import pytest
import spacy

from spacy_codec.evaluation import evaluate
from spacy_codec.text.tokens import blank

ROWS = [
    x.split("\t") for x in Path(__file__).with_name("sample.tsv").read_text("utf-8").splitlines()
]
SPAN = re.compile(r"\[(\d) (.*?)]")
EVERY_SPAN = {"output": "target", "incomplete": "keep", "flagged": "keep", "min_score": 0}


def labelled(marked):
    """A Doc with a token for each character."""
    text = SPAN.sub(r"\2", marked)
    doc = spacy.tokens.Doc(blank("xx").vocab, list(text), [False] * len(text))
    starts = (len(SPAN.sub(r"\2", marked[: found.start()])) for found in SPAN.finditer(marked))
    spans = zip(starts, SPAN.findall(marked), strict=True)
    doc.ents = [doc.char_span(at, at + len(words), label) for at, (label, words) in spans]
    return doc


@pytest.mark.parametrize(
    ("evidence", "langs", "f1", "confidence"),
    [
        ("lexicon", "de fr sw ru tr", 54.0, 0.3379),
        ("encoder", "de fr sw ru tr zh ja th hi ar am", 96.1, 0.7989),
        ("model", "de fr", 89.2, 0.7849),
    ],
)
def test_the_shipped_ranker_scores_as_it_did(evidence, langs, f1, confidence):
    found, golds = [], []
    for lang in langs.split():
        sources, targets = ([labelled(row[n]) for row in ROWS if row[0] == lang] for n in (1, 2))
        for source, target in zip(sources, targets, strict=True):
            source._.translation = target.text
        config = {"target_lang": lang, "evidence": evidence, "model": "google-t5/t5-small"}
        config |= {"device": "cpu", "precision": "float32", **EVERY_SPAN}
        projector = spacy.blank("en").add_pipe("codec_projector", config=config)
        if evidence == "lexicon":
            projector.learn_lexicon(sources)
        found += projector.pipe(sources)
        golds += targets
    scores = [ent._.codec_score for doc in found for ent in doc.ents]
    assert (evaluate(found, golds, samples=0)["f1"], sum(scores) / len(scores)) == (
        pytest.approx(f1, abs=0.1),
        pytest.approx(confidence, abs=5e-4),  # The fourth digit differs between machines.
    )
