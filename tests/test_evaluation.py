import json

import handmade
import pytest
from spacy.tokens import Doc, Span

from spacy_codec import CodecError, formats
from spacy_codec.cli.evaluate import evaluate as command
from spacy_codec.cli.options import Reading
from spacy_codec.evaluation import evaluate
from spacy_codec.pipeline.extensions import get_projection
from spacy_codec.text.tokens import blank


def make(*spans, words="a b c d e f g h", group=None):
    doc = Doc(blank("xx").vocab, words=words.split())
    found = [Span(doc, start, end, label, span_id="".join(id)) for start, end, label, *id in spans]
    if group:
        doc.spans[group] = found
    else:
        doc.ents = found
    return doc


GOLD = make((0, 1, "A"), (1, 3, "A"), (3, 4, "B"), (5, 6, "B"))
PREDICTED = make((0, 1, "A"), (1, 2, "A"), (3, 4, "A"), (6, 7, "B"), (7, 8, "B"))


def test_scores_and_errors():
    scores = evaluate([PREDICTED], [GOLD])
    assert (scores["precision"], scores["recall"]) == (20, 25)
    assert scores["f1"] == pytest.approx(200 / 9)
    assert (scores["labels"]["A"]["f1"], scores["labels"]["B"]["f1"]) == (40, 0)
    assert scores["errors"] == {"boundary": 1, "label": 1, "missed": 1, "spurious": 2}
    assert scores["confidence"] is None


def test_labels_are_renamed_and_then_filtered():
    assert evaluate([PREDICTED], [GOLD], labels=["A"])["f1"] == 40
    scores = evaluate([PREDICTED], [GOLD], rename={"B": "A"}, labels=["A"])
    assert scores["recall"] == 50
    assert "|labels:A|rename:B=A|" in scores["signature"]


def test_spacing_tokens_and_groups_do_not_matter():
    predicted, gold = (
        make((1, 2, "A"), words="a bc d"),
        make((1, 3, "A"), words="a b c d", group="sc"),
    )
    assert evaluate([predicted], [gold])["f1"] == 100
    assert evaluate([predicted], [gold], groups=["ents"])["gold"] == 0


def test_an_answer_counts_only_for_its_question():
    gold = make((0, 1, "A", "q1"), (1, 2, "A", "q2"), (1, 2, "A", "q3"), group="answers")
    predicted = make((1, 2, "A", "q1"), (0, 1, "A", "q2"), (1, 2, "A", "q3"), group="answers")
    assert evaluate([predicted], [gold])["f1"] == pytest.approx(100 / 3)


def test_the_interval_is_seeded_and_has_the_binomial_width():
    right, wrong = make((0, 1, "A")), make((1, 2, "A"))
    predicted, gold = [right, wrong] * 200, [right] * 400
    interval = evaluate(predicted, gold)["interval"]
    assert interval == pytest.approx([45.1, 54.9], abs=0.7)
    assert interval == evaluate(predicted, gold)["interval"]
    assert evaluate(predicted, gold, samples=0)["interval"] is None


def test_calibration_and_coverage():
    doc = make((0, 1, "A"), (7, 8, "A"))
    doc = handmade.project(doc, doc.text, lambda span: (span.start, span.end))
    for placed, score in zip(get_projection(doc)["placed"], (0.9, 0.3), strict=True):
        placed["score"] = score
    confidence = evaluate([doc], [GOLD])["confidence"]
    assert confidence["calibration_error"] == pytest.approx((0.1 + 0.3) / 2)
    assert [tuple(row.values()) for row in confidence["coverage"]] == [
        (0.3, 100, 50),
        (0.9, 50, 100),
    ]


@pytest.mark.parametrize(
    ("predicted", "gold", "cause"),
    [
        ([GOLD], [GOLD] * 3, "1 predicted records and 3 gold"),
        (
            [GOLD, make(words="a b x")],
            [GOLD] * 2,
            "texts of record 2 differ: 'a b x ' is predicted",
        ),
        ([], [], "no records"),
    ],
)
def test_files_that_do_not_match_are_refused(predicted, gold, cause):
    with pytest.raises(CodecError, match=cause):
        evaluate(predicted, gold)


def test_the_command_compares_formats_and_signs_the_score(tmp_path, capsys):
    predicted, gold = tmp_path / "out.jsonl", tmp_path / "gold.conll"
    formats.write([PREDICTED], predicted)
    formats.write([GOLD], gold)
    manifest = {"settings": {"model": "tiny", "target_lang": "de"}}
    (tmp_path / "out.jsonl.manifest.json").write_text(json.dumps(manifest))
    command(predicted, gold, reading=Reading(), as_json=True)
    assert json.loads(capsys.readouterr().out)["recall"] == 25
    command(predicted, gold, reading=Reading())
    last = capsys.readouterr().out.splitlines()[-1]
    assert last.startswith("F1 = 22.2 (95%: ")
    assert "|model:tiny|target_lang:de|" in last
    with pytest.raises(CodecError, match="no spans to score"):
        command(predicted, gold, reading=Reading(), labels="C")
