"""What a corpus and its reviewers teach about the other spans."""

import json
import pickle
import random
from pathlib import Path

import spacy
from review.guesses import codec, corpus, entities, labelled

from spacy_codec import formats
from spacy_codec.learn.heads.spans import SpanHead, TagLayer
from spacy_codec.learn.schema import Schema
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.pipeline.prediction import read_doc
from spacy_codec.projection import rescoring
from spacy_codec.projection.boundaries import boundary_features
from spacy_codec.records.record import Alternative, ProjectedSpan, Projection, Sentence, SourceSpan
from spacy_codec.report import Report
from spacy_codec.runner import project_job
from spacy_codec.settings import Settings
from spacy_codec.training import selection

NAMES = ["".join(random.Random(n).choices("abcdefgh", k=5)).title() for n in range(150)]


def sentence(text, *offers):
    """Each offer is some of the text, and a confidence. The first is placed."""
    places = [Alternative(text.index(x), text.index(x) + len(x), score) for x, score in offers]
    source = SourceSpan("ents", 0, "x", "LOC", "", "", 0, 1)
    return Projection(
        source_lang="en",
        target_lang="de",
        source="x",
        target=text,
        tokens=((0, len(text)),),
        sentences=(Sentence((0, 1), (0, len(text))),),
        placed=(ProjectedSpan(source, "LOC", *places[0], tuple(places[1:])),) if places else (),
    )


TAUGHT = [sentence(f"nach {x} hin", (x, 0.95), (f"nach {x}", 0.02)) for x in NAMES]
TAUGHT += [sentence(f"{x} in Rom", ("Rom", 0.95), ("in Rom", 0.02)) for x in NAMES[:20]]


def test_a_doubtful_edge_follows_the_corpus_and_a_sure_one_stays():
    learned = pickle.loads(pickle.dumps(rescoring.fit_rescorer(TAUGHT)))
    [doubtful] = learned([sentence("nach Ulm hin", ("nach Ulm", 0.5), ("Ulm", 0.4))])
    [span] = doubtful.placed
    assert (doubtful.target[span.start : span.end], span.score > 0.5) == ("Ulm", True)
    assert (5, 8) in doubtful.tokens and span.runners_up[0][:2] == (0, 8)
    copied = sentence("nach Ulm hin", ("nach Ulm", 1))
    assert learned([copied])[0].placed == copied.placed


def test_boundary_features_are_shared_exactly_where_the_characters_are():
    def features(text, found):
        [span] = sentence(text, (found, 1)).placed
        return set(boundary_features([(text, span, Alternative(span.start, span.end, 1))])[0])

    ulm = features("Wir fahren nach Ulm und zurück", "Ulm")
    assert ulm == features("Sie fahren nach Ulm und zurechtkommen", "Ulm")  # Eight letters count.
    # Each of the five n-grams before it, with and without the label, and each of the three across.
    assert len(ulm - features("Wir fahren nach-Ulm und zurück", "Ulm")) == 2 * (5 + 3)
    assert len(ulm - features("Wir fahrem nach Ulm und zurück", "Ulm")) == 2


def test_a_small_corpus_and_other_methods_get_no_second_pass():
    assert rescoring.fit_rescorer(TAUGHT[:50]) is None
    for chosen in ({"method": "match"}, {"method_config": {"second_pass": False}}):
        assert project_job(Settings(target_lang="de", **chosen)).fit_rescorer(iter([None])) is None


def test_a_run_suggests_an_entity_that_the_source_lacks_and_one_key_adds_it(visit):
    people = "".join(f"{name} B-PER\nsaw O\nRome B-LOC\n\n" for name in NAMES)
    Path("en.conll").write_text(people + "Ann B-PER\nsaw O\nRome O\n")
    Path("de.txt").write_text("".join(f"{name} sah Rom\n" for name in (*NAMES, "Ann")))
    run = "project en.conll de.jsonl --to de --onto de.txt --evidence lexicon --report page.html"
    codec(run)
    assert entities("de.jsonl")[-1] == ["Ann"]
    assert Path("de.jsonl.dropped.jsonl").read_text() == ""
    page = visit("page.html")
    assert "suggested" in page.text("[aria-current]")
    page.press("s s n a")
    assert page.corrected()[-1] == ["Ann", "Rom"]


def test_fixes_spread_to_the_unreviewed_only_when_asked():
    pairs = [(f"to [{x}|LOC]", f"[das|0] [{x}|0?]") for x in NAMES[:12]]
    corpus("de.spacy", pairs)
    fixed = (
        {"text": f"das {x}", "spans": [{"start": 4, "end": 9, "label": "LOC"}]} for x in NAMES[2:12]
    )
    Path("fixes.jsonl").write_text("\n".join(map(json.dumps, fixed)))
    codec("correct de.spacy fixes.jsonl plain.spacy")
    assert "10 reviewed entities moved or removed 2" in codec(
        "correct de.spacy fixes.jsonl spread.spacy --spread"
    )
    assert entities("plain.spacy")[:2] == [["das"], ["das"]]
    assert entities("spread.spacy") == [[name] for name in NAMES[:12]]
    first = projection_of(next(formats.read("spread.spacy", "de")))
    assert first.sentences[0].review == "unreviewed" and first.placed[0].score < 1


def test_chosen_sentences_are_labelled_in_the_page_with_any_of_the_taggers_labels(visit):
    def guessless(text):
        doc, head = spacy.blank("xx")(text), SpanHead((TagLayer("ents", 0, ("LOC", "PER")),))
        located = read_doc(doc, Schema(head)).located
        return selection._guessed(doc, located, located.example, head, "sw")

    formats.write(docs := [guessless("Juma yuko Dar es Salaam"), guessless("Asha")], "todo.spacy")
    report = Report()
    for doc in docs:
        report.add(doc)
    report.write("todo.html")
    page = visit("todo.html")
    assert "translation" not in page.text("#help")
    page.click(page.word("Dar"), to=page.word("Salaam"))
    page.press("+ l Enter Escape Right + p Enter a")
    page.save()
    Path("tool.conll").write_text("Asha B-PER\n")
    assert "Warning" not in codec("correct todo.spacy fixes.json tool.conll done.jsonl")
    assert labelled("done.jsonl") == ["[Juma|PER] yuko [Dar es Salaam|LOC]", "[Asha|PER]"]
