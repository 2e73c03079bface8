import errno
import json
import multiprocessing
import os
import random
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import spacy
from runner.cheap import Capitals, contents, run_one, run_until, write_corpus
from spacy.training import Corpus

from spacy_codec import CodecError, formats
from spacy_codec.runner import Input, Output, Task, run
from spacy_codec.runner.journal import Database


@pytest.fixture
def source(tmp_path):
    return write_corpus(tmp_path / "en.conll", 10)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "de.spacy"


@pytest.fixture
def job(tmp_path):
    return Capitals(log=tmp_path / "log")


def texts(path):
    return [doc.text for doc in formats.read(path, "de")]


def texts_in_capitals(path):
    return [text.upper() for text in texts(path)]


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def interrupt(source, out, **job):
    """Stop in the third shard."""
    with pytest.raises(KeyboardInterrupt):
        run_one(source, out, Capitals(trap="n10", **job))


def test_a_run_leaves_the_corpus_its_dropped_spans_and_a_manifest(source, out, capsys):
    manifest = run_one(source, out)
    assert texts(out) == [f"ANN SAW N{i}" for i in range(1, 11)]
    assert set(contents(out.parent)) == {
        "de.spacy",
        "de.spacy.dropped.jsonl",
        "de.spacy.manifest.json",
        "de.spacy.projections",
    }
    dropped = [(d["record"], d["text"], d["reason"]) for d in lines(f"{out}.dropped.jsonl")]
    assert dropped == [(5, "n5", "no place"), (10, "n10", "no place")]
    assert json.loads(Path(f"{out}.manifest.json").read_text()) == manifest
    assert manifest["format_version"] == 2
    assert manifest["versions"]["spacy"] == spacy.__version__
    assert manifest["settings"]["target_lang"] == "de"
    assert manifest["models"]["model"] == "capitals"
    assert manifest["counts"]["labels"]["LOST"] == {"placed": 0, "dropped": 2}
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "12 = 10 projected (83.3%) + 2 dropped" in printed.err and "2 no place" in printed.err


def test_resuming_repeats_one_shard_and_gives_the_same_bytes(source, out, job, tmp_path):
    interrupt(source, out)
    assert not out.exists()
    run_one(source, out, job)
    assert job.noted() == ["load", "Ann saw n9", "Ann saw n10"]
    run_one(source, tmp_path / "whole" / out.name)
    assert contents(out.parent) == contents(tmp_path / "whole")


@pytest.mark.parametrize("sharded", [False, True])
def test_kills_lose_and_duplicate_nothing(source, out, job, sharded, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    settings = {"sharded": sharded, "report": out.with_name("report.html")}
    run_one(source, out, **settings)
    whole, corpus = contents(out.parent), texts(out)
    run_one(source, out, Capitals(revision="old"), **settings)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["runner.cheap"])
    choose, kills = random.Random(0), 0
    for step in range(1, 1000, 8):
        arguments = (step + choose.randrange(8), source, out, job, settings)
        process = context.Process(target=run_until, args=arguments)
        process.start()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            break
        kills += 1
        assert (sharded and not out.exists()) or texts(out) == corpus
    assert process.exitcode == 0 and kills >= 5
    assert contents(out.parent) == whole
    assert sum(text != "load" for text in job.noted()) <= 10 + 4 * kills


@pytest.mark.parametrize("full_at", ["journal", "de.spacy"])
def test_a_full_disk_spares_the_old_output_and_the_work(source, out, job, monkeypatch, full_at):
    run_one(source, out, Capitals(lang="fr"))
    before, open_ = out.read_bytes(), Path.open

    def fill(path, mode="r", *args, **options):
        if path.name == full_at and mode == "wb" and job.noted():
            with open_(path, mode) as file:
                file.write(b"a start")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return open_(path, mode, *args, **options)

    def fill_journal(path, connect=sqlite3.connect):
        database = connect(path)
        if full_at == "journal" and "Ann saw n8" in job.noted():
            database.execute("PRAGMA query_only = ON")
        return database

    with monkeypatch.context() as patch, pytest.raises(OSError, match="same command resumes"):
        patch.setattr(Path, "open", fill)
        patch.setattr(sqlite3, "connect", fill_journal)
        run_one(source, out, job)
    assert out.read_bytes() == before
    run_one(source, out, job)
    assert len(texts(out)) == 10 and job.noted().count("Ann saw n1") == 1


def test_a_damaged_shard_is_made_again(source, out, job):
    interrupt(source, out)
    with closing(sqlite3.connect(f"{out}.partial/state.sqlite")) as database, database:
        database.execute("UPDATE entries SET data = x'00' WHERE key = 'shard 0'")
    run_one(source, out, job)
    assert [text.split()[-1] for text in job.noted()[1:]] == ["n1", "n2", "n3", "n4", "n9", "n10"]


def test_a_journal_that_cannot_be_read_is_begun_again(source, out, job):
    interrupt(source, out)
    Path(f"{out}.partial/state.sqlite").write_bytes(b"rubbish" * 100)
    run_one(source, out, job)
    assert texts(out) == texts_in_capitals(source) and len(job.noted()) == 11


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("input", "the content of source is different"),
        ("weights", "weights.json is different"),
        ("lang", "target_lang was 'de' and is now 'fr'"),
        ("revision", "revision was 'one' and is now 'fr'"),
        ("state", "another version's format"),
    ],
)
def test_changes_are_not_mixed_into_unfinished_work(source, out, tmp_path, change, message):
    job = Capitals(weights=tmp_path / "weights.json")
    job.weights.write_text("1")
    interrupt(source, out, weights=job.weights)
    if change == "input":
        source.write_text(source.read_text().replace("Ann", "Bob"))
    elif change == "weights":
        job.weights.write_text("2")
    elif change == "state":
        Database(Path(f"{out}.partial/state.sqlite")).put("plan", b'{"format_version": 99}')
    else:
        setattr(job, change, "fr")
    before = contents(out.parent)
    with pytest.raises(CodecError, match=f"{message}.*--restart"):
        run_one(source, out, job)
    assert contents(out.parent) == before
    run_one(source, out, job, running={"restart": True})
    assert texts(out) == texts_in_capitals(source)


def test_a_run_resumes_after_an_upgrade_and_says_so(source, out, job, monkeypatch):
    with monkeypatch.context() as before:
        before.setattr("spacy_codec.runner.runner.__version__", "0.0.1")
        interrupt(source, out)
    manifest = run_one(source, out, job)
    assert job.noted() == ["load", "Ann saw n9", "Ann saw n10"]
    assert manifest["begun_with"]["spacy-codec"] == "0.0.1" != manifest["versions"]["spacy-codec"]
    assert run_one(source, out, job) == manifest and len(job.noted()) == 3


def test_input_that_changes_during_the_run_is_read_again_by_the_next(source, out):
    job = Capitals(trap="n2")
    job.spring = lambda: write_corpus(source, 11)
    assert run_one(source, out, job)["counts"]["read"] == 10
    assert run_one(source, out)["counts"]["read"] == 11


def test_finished_output_is_made_again_only_if_something_changed(source, out, job):
    run_one(source, out)
    run_one(source, out, job)
    assert job.noted() == ["load"]
    out.write_bytes(b"")
    run_one(source, out, job)
    assert len(texts(out)) == 10
    run_one(source, out, job, incomplete="drop")
    assert len(texts(out)) == 8
    run_one(write_corpus(source, 3), out, job, incomplete="drop")
    assert len(texts(out)) == 3


def test_a_second_run_on_one_output_is_refused(source, out):
    refused = []

    def second():
        with pytest.raises(CodecError, match="Another run is writing") as error:
            run_one(source, out, running={"restart": True})
        refused.append(error)

    job = Capitals(trap="n6")
    job.spring = second
    run_one(source, out, job)
    assert refused and len(texts(out)) == 10


def test_input_is_never_overwritten(source, out, tmp_path):
    folder = tmp_path / "shards"
    run_one(source, folder, sharded=True)
    (tmp_path / "link.conll").symlink_to(source)
    (tmp_path / "twin.conll").hardlink_to(source)
    before = contents(tmp_path)
    for read, written, settings in [
        (source, source, {}),
        (source, tmp_path / "link.conll", {}),
        (source, tmp_path / "twin.conll", {}),
        (source, out, {"report": source}),
        (folder, folder / "more.spacy", {}),
        (folder / "000000.spacy", folder, {"sharded": True}),
    ]:
        with pytest.raises(CodecError, match="would change the input"):
            run_one(read, written, **settings)
    assert contents(tmp_path) == before


def test_other_files_are_not_mistaken_for_earlier_work(source, out):
    notes = Path(f"{out}.partial/notes.txt")
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(CodecError, match=r"holds notes\.txt"):
        run_one(source, out)
    with pytest.raises(CodecError, match="not a folder of shards"):
        run_one(source, out.parent, sharded=True)
    with pytest.raises(CodecError, match="collide"):
        run_one(source, out, report=out)
    assert notes.read_text() == "mine"


def test_spacy_train_reads_shards_and_none_is_left_from_an_earlier_run(source, tmp_path):
    folder = tmp_path / "train"
    run_one(source, folder, sharded=True, shard_size=2)
    run_one(source, folder, sharded=True, shard_size=4)
    assert len(list(folder.iterdir())) == 3
    examples = Corpus(folder)(spacy.blank("de"))
    assert [example.reference.text for example in examples] == texts_in_capitals(source)


def test_finished_languages_are_not_repeated(source, tmp_path, job):
    def tasks(*jobs):
        outputs = (Output(tmp_path / f"{j.lang}.conll", incomplete="keep") for j in jobs)
        return [Task(j, Input(source, "en"), x) for j, x in zip(jobs, outputs, strict=True)]

    with pytest.raises(KeyboardInterrupt):
        run(tasks(Capitals(), Capitals(lang="fr", trap="n1")))
    run(tasks(job, Capitals(lang="fr")))
    assert job.noted() == ["load"]
    assert texts(tmp_path / "fr.conll") == texts_in_capitals(source)


def test_bad_input_is_found_before_a_model_loads(source, out, job, tmp_path):
    short = Input(write_corpus(tmp_path / "short.conll", 9), "de")
    with pytest.raises(CodecError, match=r"en.conll has 10 records, but .*short.conll has 9"):
        run_one(Input(source, "en", onto=short), out, job)
    source.write_text(source.read_text().replace("n9 O", "n9"))
    with pytest.raises(CodecError, match=r"(?s)en.conll:35: .*--skip-invalid"):
        run_one(source, out, job)
    source.write_text("")
    with pytest.raises(CodecError, match="no readable records"):
        run_one(source, out, job)
    assert job.noted() == [] and not out.parent.exists()


def test_skipped_records_are_listed_and_parallel_files_stay_parallel(source, out, job, tmp_path):
    onto = tmp_path / "onto.conll"
    onto.write_text(source.read_text().replace("n3 O", "n3").replace("saw", "sah"))
    source.write_text(source.read_text().replace("n1 O", "n1"))
    records = Input(source, "en", skip_invalid=True, onto=Input(onto, "de"))
    manifest = run_one(records, out, job)
    kept = [2, *range(4, 11)]
    assert texts(out) == [f"ANN SAW N{i}" for i in kept]
    assert job.noted()[1:] == [f"Ann sah n{i}" for i in kept]
    first, second = lines(f"{out}.skipped.jsonl")
    assert (first["record"], second["record"], manifest["counts"]["skipped"]) == (1, 3, 2)
    assert "en.conll:3" in first["error"] and "onto.conll:11" in second["error"]
    assert [span["record"] for span in lines(f"{out}.dropped.jsonl")] == [5, 10]
