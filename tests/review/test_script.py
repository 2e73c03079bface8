"""The page's state with no browser, and that `correct` makes the same of its decisions."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from review.guesses import codec, corpus, manifest, page_data

from spacy_codec import formats
from spacy_codec.formats.records import links_of
from spacy_codec.pipeline.extensions import projection_of
from spacy_codec.runner.store import ProjectionStore

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
HERE = Path(__file__).parent
PAIRS = [
    ("[Ann|PER] saw [Rome|LOC]", "[Ann|0] sah [das|1] [Rom|1?]"),
    ("[Bob|PER] sank. [Rome|LOC] fell. So.", "Der [Bob|0] sank. [Rom|1] fiel. 😀 Nun."),
    ("[Ann|PER] went to [Bangkok|LOC]", "[แอน|0]ไป[กรุงเทพ|1]"),
    ("[Rome|LOC] is far", "[روما|0] بعيدة"),
    ("[Eve|PER] left [Rome|LOC]", "Eva verließ [Rom|1]"),
    ("[Ann|PER] met [Bob|PER]", "[Ann|0] traf [Bob|1]"),
    ("[Ann|PER] is here", ""),
]
TEAMWORK = f"""
import {{ readFileSync }} from "node:fs";
import {{ load, open, relationsShown, seeded, shown, teamwork }}
    from "{HERE.as_uri()}/simulation.mjs";
const corpus = JSON.parse(readFileSync("corpus.json"));
const files = teamwork(corpus, seeded(Number(process.argv[1])), 45).slice(-4);
const editor = open(corpus);
load(editor, ...files);
const audited = editor.index.audited().inOrder;
console.log(JSON.stringify([files, shown(editor), relationsShown(editor), audited]));
"""


@pytest.fixture
def rows():
    corpus(pairs=PAIRS, relates=True, fields=[{"intent": x} for x in "abcabca"])
    data = page_data("de.jsonl.html")
    Path("corpus.json").write_text(json.dumps(data))
    return data["rows"]


def test_the_properties_of_merging_and_undo(rows):
    done = subprocess.run(["node", HERE / "state.test.mjs"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def sentences(path):
    """By record and sentence: the verdict, text, spans, relations from there, and the class."""
    found = {}
    for record, doc in ProjectionStore(Path(path)).records():
        projection = projection_of(doc)
        assert doc.text == projection.target
        assert {(x.start_char, x.end_char) for x in doc.ents} == {
            (x.start, x.end) for x in projection.placed
        }
        assert {link.start for link in projection.word_links} <= {token.idx for token in doc}
        for n, view in enumerate(projection.sentence_views(), 1):
            _, (at, end), review = view.sentence
            spans = sorted((x.start - at, x.end - at, x.label) for x in view.placed)
            links = sorted(
                [
                    link.relation.label,
                    doc.text[slice(*link.head[:2])],
                    doc.text[slice(*link.child[:2])],
                ]
                for link in links_of(doc)
                if at <= link.head.start < end
            )
            intent = formats.record_of(doc)["meta"]["intent"]
            found[record, n] = review, projection.target[at:end], spans, links, [intent]
    return found


def test_correct_agrees_with_the_page_whether_files_come_together_or_in_turn(rows):
    statuses, used = set(), set()
    for seed in range(8):
        command = ["node", "--input-type=module", "--eval", TEAMWORK, str(seed)]
        files, shown, relations, audited = json.loads(subprocess.check_output(command))
        for n, text in enumerate(files):
            Path(f"{n}.json").write_text(text, "utf-8")
        codec(f"correct de.jsonl 0.json 1.json 2.json 3.json {seed}-all.jsonl")
        codec(f"correct de.jsonl 3.json 0.json {seed}-first.jsonl")
        codec(f"correct {seed}-first.jsonl 2.json 1.json {seed}-turns.jsonl")
        together, in_turn = (manifest(f"{seed}-{name}.jsonl") for name in ("all", "turns"))
        assert (together["audits"], together["disputed"]) == (
            in_turn["audits"],
            in_turn["disputed"],
        )
        assert sum(audit["sentences"] for audit in together["audits"]) == audited
        disputed = {(x["record"], x["sentence"]): x["by"] for x in together["disputed"]}
        results = [sentences(f"{seed}-{name}.jsonl") for name in ("all", "turns")]
        for row, state, links in zip(rows, shown, relations, strict=True):
            where, status = (row["record"], row["sentence"] or 1), state["status"]
            statuses.add(status)
            assert disputed.get(where) == (sorted(state["by"]) if status == "disputed" else None)
            version = state["version"]
            spans = sorted((x["start"], x["end"], x["label"]) for x in version["spans"])
            siblings = (b for a, b in zip(rows, shown, strict=True) if a["record"] == row["record"])
            is_settled = all(x["status"] not in ("disputed", "rejected") for x in siblings)
            for found in (x[where] for x in results if status != "disputed"):
                assert found[0] == ("unreviewed" if status == "partial" else status)
                assert status == "rejected" or found[1:3] == (version["text"], spans)
                assert not is_settled or found[3] == sorted(links)
                assert status == "rejected" or where[1] > 1 or found[4] == version["classes"]
            used |= {key for head in map(json.loads, files) for x in head["decisions"] for key in x}
    assert used >= {"text", "linked", "relabelled", "classes"}
    assert statuses == {"unreviewed", "partial", "accepted", "corrected", "rejected", "disputed"}
