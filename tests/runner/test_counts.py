"""The summary, the manifest, the review page and the lists count each sentence and span once."""

import json
import re
from itertools import product
from pathlib import Path

import pytest
from runner.cheap import Capitals, run_one
from runner.test_incomplete import document

from spacy_codec import formats
from spacy_codec.pipeline.extensions import get_projection
from spacy_codec.report import Report

PATTERNS = list(product(["LOC", "LOST", "SKIP"], repeat=2))
SENTENCES, SPANS = 2 * len(PATTERNS), 4 * len(PATTERNS)


class Flagging(Capitals):
    """It flags each record's first sentence twice, so a third of those also lost a span."""

    def project(self, docs):
        for doc in super().project(docs):
            flags = [{"start": 0, "end": 3, "reason": x} for x in ("invented_text", "looping")]
            get_projection(doc)["flags"] = flags
            yield doc


def numbers(text):
    return list(map(int, re.findall(r"(?<![.(\d])\d+(?![.%\d])", text)))


def section(page, name):
    return re.search(f'<section id="{name}">(.*?)</section>', page.read_text(), re.DOTALL)[1]


def cells(html):
    return list(map(int, re.findall(r"<td>(\d+)</td>", html)))


@pytest.mark.parametrize(
    ("incomplete", "flagged", "expected"),
    [
        ("mark", "drop", (6, 3, 0, 9)),
        ("mark", "mark", (6, 12, 0, 0)),
        ("keep", "keep", (6, 0, 12, 0)),
        ("drop", "keep", (6, 0, 6, 6)),
        ("mark", "keep", (6, 6, 6, 0)),
    ],
)
def test_the_figures_add_up_and_agree(tmp_path, capsys, incomplete, flagged, expected):
    source, out, page = (tmp_path / name for name in ("en.spacy", "de.spacy", "de.html"))
    formats.write([document(*pattern) for pattern in PATTERNS], source)
    policies = {"incomplete": incomplete, "flagged": flagged}
    counts = run_one(source, out, Flagging(), report=page, **policies)["counts"]
    outcomes = [sum(counts[name].values()) for name in ("marked", "kept", "left_out")]
    assert (counts["complete"], *outcomes) == expected
    assert sum(expected) == counts["sentences"] == SENTENCES
    assert counts["placed"] + counts["dropped"] == counts["spans"] == SPANS
    assert sum(counts["reasons"].values()) == counts["dropped"]

    docs = list(formats.read(out, "de"))
    assert sum(len(doc.ents) for doc in docs) == counts["placed"]
    assert sum(doc.text.count("SAW") for doc in docs) == SENTENCES - expected[3]
    dropped = Path(f"{out}.dropped.jsonl").read_text().splitlines()
    assert len(list(map(json.loads, dropped))) == counts["dropped"]

    summary = dict(re.findall(r"^  ([\w ]+): +(.*?)(?:;|$)", capsys.readouterr().err, re.MULTILINE))
    assert numbers(summary["Sentences"]) == [SENTENCES, *filter(None, expected)]
    assert [sum(numbers(summary.get(x, ""))) for x in ("Marked", "Kept", "Left out")] == outcomes
    assert numbers(summary["Spans"]) == [SPANS, counts["placed"], counts["dropped"]]
    assert numbers(summary["Dropped"]) == list(counts["reasons"].values())

    report = Report()  # Made from the written corpus, as a user's program would.
    for doc in docs:
        report.add(doc)
    report.write(tmp_path / "own.html")
    by_reason = [n for name in ("marked", "kept", "left_out") for n in counts[name].values()]
    for each in [page, tmp_path / "own.html"] if len(docs) == len(PATTERNS) else [page]:
        assert cells(section(each, "outcomes")) == [counts["complete"], *by_reason]
        assert cells(section(each, "reasons")) == list(counts["reasons"].values())
        assert f"Spans projected: {counts['placed']} · " in each.read_text()
