"""A corpus holds no failed translation, and no translation is paid for twice."""

import json
import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import spacy
from scripted import Raw, serving
from typer.testing import CliRunner

from spacy_codec import formats
from spacy_codec.cli import make_app
from spacy_codec.pipeline.functions import import_code
from spacy_codec.runner import project_job
from spacy_codec.runner.workers import Actor, runtime_env
from spacy_codec.settings import Settings

NAMES = "Anna Boris Carla Dmitri Elif Farid Greta Hamid Ines Jonas".split()  # noqa: SIM905
DEEDS = {
    "lives in a small house": "wohnt in einem kleinen Haus",
    "bought three old goats": "kaufte drei alte Ziegen",
    "never reads the newspaper": "liest nie die Zeitung",
}
GERMAN = {f"{name} {en}.": f"{name} {de}." for name in NAMES for en, de in DEEDS.items()}
TEXTS = list(GERMAN)
QUOTA = "You have exceeded your monthly quota."
CODE = """
import os, spacy

@spacy.registry.misc("test_own")
def translate(texts):
    os.environ.get("OWN_SERVICE_KEY")
    return [text.replace("lives in a small house", {!r}) for text in texts]
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("openai._base_client.time.sleep", lambda seconds: None)
    import_code.cache_clear()
    spans = ([{"start": 0, "end": text.index(" "), "label": "PER"}] for text in TEXTS)
    records = ({"text": text, "spans": own} for text, own in zip(TEXTS, spans, strict=True))
    Path("en.jsonl").write_text("\n".join(map(json.dumps, records)))
    with serving() as server:
        server.answer = lambda text: GERMAN.get(text, "OK")
        yield server


def command(line):
    return CliRunner().invoke(make_app(), line.split(), catch_exceptions=False)


def project(server, more="--method match", output="de.jsonl"):
    server.requests.clear()
    asking = f"--translator openai:tiny --translator-url {server.url}"
    return command(f"project en.jsonl {output} --to de {asking} --shard-size 10 {more}")


def asked(server):
    return sorted(server.asked(), key=TEXTS.index)


def failing(server, texts, answer):
    server.answer = lambda text: answer if text in texts else GERMAN.get(text, "OK")


def texts(path="de.jsonl"):
    return [doc.text for doc in formats.read(path, "de")]


def listed(name):
    return list(map(json.loads, Path(f"de.jsonl.{name}.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("answer", [Raw(500), "", QUOTA, "Das Kontingent ist leider erschöpft."])
def test_failures_stay_out_end_the_run_badly_and_are_alone_asked_again(server, answer):
    failing(server, TEXTS[13:], answer)
    result = project(server)
    assert result.exit_code == 1 and "17 of 30 sentences got no translation" in result.stderr
    assert texts() == list(GERMAN.values())[:13]
    assert [each["source"] for each in listed("left-out")] == TEXTS[13:]
    failing(server, (), None)
    result = project(server)
    assert result.exit_code == 0 and "10 of 30 records are done" in result.stderr
    assert asked(server) == TEXTS[13:] and texts() == list(GERMAN.values())
    assert "up to date" in project(server).stderr and not server.requests
    assert not Path("de.jsonl.left-out.jsonl").exists()


def test_a_few_failures_are_no_error_and_a_refusal_is_asked_again_only_by_the_same_command(server):
    failing(server, TEXTS[:1], "I cannot translate that.")
    assert project(server).exit_code == 0 and len(texts()) == 29
    assert project(server, "--method match --flagged keep", "all.jsonl").exit_code == 0
    assert texts("all.jsonl")[0] == TEXTS[0] and not server.requests
    failing(server, (), None)
    project(server)
    assert server.asked() == TEXTS[:1] and len(texts()) == 30


@pytest.mark.parametrize("spans", [[], [{"start": 0, "end": 4, "label": "PER"}]])
def test_one_reply_about_something_else_stays_out_and_is_asked_again(server, spans):
    records = ({"text": text, "spans": spans} for text in TEXTS[:3])
    Path("en.jsonl").write_text("\n".join(map(json.dumps, records)))
    failing(server, TEXTS[:1], "Bitte versuchen Sie es doch später erneut.")
    project(server, "--evidence encoder,lexicon")
    assert [each["reason"] for each in listed("left-out")] == ["not_a_translation"]
    failing(server, (), None)
    project(server, "--evidence encoder,lexicon")
    assert server.asked() == TEXTS[:1] and len(texts()) == 3


def test_a_sentence_that_got_no_reply_before_the_run_stopped_is_asked_on_resuming(server):
    server.script |= {TEXTS[0]: [Raw(500)], TEXTS[5]: [Raw(429)]}
    once = '--method match --translator-config {"retries":0,"concurrency":1}'
    assert project(server, once).exit_code == 1
    assert project(server, once).exit_code == 0 and len(texts()) == 30


def test_reusing_a_corpus_asks_for_its_failed_sentences(server):
    failing(server, TEXTS[:1], Raw(500))
    project(server)
    failing(server, (), None)
    project(server, "--method match --reuse de.jsonl", "next/de.jsonl")
    assert TEXTS[0] in server.asked() and not set(TEXTS[1:]) & set(server.asked())
    assert texts("next/de.jsonl") == list(GERMAN.values())


def test_no_change_of_policy_evidence_or_format_asks_again(server):
    project(server)
    for more, output in [
        ("--method match --flagged keep --incomplete keep", "de.jsonl"),
        ("--evidence lexicon --min-score 0.1", "de.jsonl"),
        ("--evidence lexicon", "de.conll"),
        ("--evidence lexicon --min-score 0", "de.spacy"),
    ]:
        assert project(server, more, output).exit_code == 0
        assert texts(output) and not server.requests


def test_other_evidence_in_an_unfinished_run_asks_only_for_the_rest(server):
    server.script[TEXTS[25]] = [Raw(401)]
    assert project(server).exit_code == 1
    assert project(server, "--evidence lexicon").exit_code == 0
    assert TEXTS[25] in server.asked() and set(server.asked()) <= set(TEXTS[20:])


def test_a_failed_restart_leaves_the_earlier_corpus(server):
    project(server)
    failing(server, TEXTS[3:], Raw(500))
    result = project(server, "--method match --restart")
    assert result.exit_code == 1 and "stays as an earlier run wrote it" in result.stderr
    assert len(texts()) == 30
    failing(server, (), None)
    assert project(server).exit_code == 0 and asked(server) == TEXTS[3:]


def test_unfilled_rows_stay_out(server):
    rows = (f"{text}\t{GERMAN[text] * (n < 5)}\n" for n, text in enumerate(TEXTS))
    Path("todo.tsv").write_text("source\ttarget\n" + "".join(rows))
    with pytest.warns(UserWarning, match="are left out"):
        people = "--translations todo.tsv --translator none"
        result = command(f"project en.jsonl de.jsonl --to de --method match {people}")
    assert result.exit_code == 1 and texts() == list(GERMAN.values())[:5]


def test_a_component_leaves_a_failure_out_and_lists_it():
    spacy.registry.misc.register("test_half", func=lambda texts: [GERMAN.get(x, "") for x in texts])
    nlp = spacy.blank("en")
    nlp.add_pipe("codec_projector", config={"method": "match", "translator": "test_half"})
    doc = nlp(f"Nothing comes back for this. {TEXTS[0]}")
    assert doc._.projected.text == GERMAN[TEXTS[0]]
    [flag] = doc._.codec_flags
    assert (flag["reason"], flag["source"]) == ("empty_reply", "Nothing comes back for this.")


def test_a_trial_estimates_the_whole_which_then_asks_for_the_rest(server):
    result = project(server, "--evidence lexicon --limit 4 --min-score 0")
    assert len(texts()) == len(server.requests) == 4
    assert re.search(r"Time: .* records a second\n +Estimate: +about", result.stderr)
    result = project(server, "--evidence lexicon --min-score 0")
    assert "Estimate" not in result.stderr and asked(server) == TEXTS[4:]
    result = project(server, "--method match --limit 4")
    assert result.exit_code == 1 and "holds a whole corpus" in result.stderr and len(texts()) == 30


def test_a_trial_counts_translating_for_the_lexicon_as_work(server, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 60.0 * len(server.requests))  # A minute a sentence.
    monkeypatch.setattr("spacy_codec.runner.runner.time", clock)
    assert "about 31 min for the whole" in project(server, "--evidence lexicon --limit 3").stderr


def test_progress_moves_within_a_shard(server, monkeypatch):
    steps = []
    monkeypatch.setattr("tqdm.tqdm.update", lambda bar, records: steps.append(records))
    project(server, "--method match --shard-size 30")
    *working, writing = steps
    assert sum(working) == pytest.approx(30) == writing and max(working) < 8


def test_a_secret_option_is_sent_and_reaches_no_file(server, monkeypatch):
    monkeypatch.setenv("SPACY_CODEC_API_KEY_SECRET", "")  # So that it is put back afterwards.
    result = project(
        server, '--method match --translator-config {"options":{"api_key":"hush-hush"}}'
    )
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert server.requests[0]["api_key"] == "hush-hush" not in result.output + str(files)


def test_code_that_is_rewritten_after_a_success_translates_anew(server):
    output = "test_own/de.jsonl"  # This folder is no model, though it has the translator's name.
    line = f"project en.jsonl {output} --to de --method match --translator test_own --code own.py"
    Path("en.jsonl").write_text(Path("en.jsonl").read_text().splitlines()[0])
    for wording in ("wohnt in einem kleinen Haus", "lebt in einem Häuschen"):
        Path("own.py").write_text(CODE.format(wording))
        import_code.cache_clear()
        command(line)
        assert texts(output) == [f"Anna {wording}."]


def test_a_remote_worker_gets_the_code_and_only_the_variables_that_it_needs(server, monkeypatch):
    needed = {"OWN_SERVICE_KEY": "a", "HF_TOKEN": "b", "OPENAI_API_KEY": "c"}
    monkeypatch.setattr("os.environ", needed | {"BANK_PASSWORD": "d"})
    Path("far.py").write_text(CODE.replace("test_own", "test_sent").format("wohnt"))
    jobs = [project_job(Settings(translator="test_sent", code="far.py", method="match"))]
    sent = pickle.dumps([jobs, *runtime_env(jobs)])
    Path("far.py").unlink()
    import_code.cache_clear()
    monkeypatch.setattr("os.environ", remote := {})
    assert Actor(*pickle.loads(sent)).load(0)["engine"] == "function" and remote == needed
