import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from runner.cheap import Capitals, DiesOnce, contents, run_one, write_corpus

from spacy_codec import CodecError
from spacy_codec.runner import workers

JOIN = """
import sys
from runner.cheap import Path, Refuses, run_one
source, out, address = sys.argv[1:]
run_one(Path(source), Path(out), Refuses(trap="n22"), running={"ray_address": address})
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    return write_corpus(tmp_path / "en.conll", 60)


def test_two_workers_give_the_same_bytes_as_one_though_one_is_killed(source, tmp_path):
    pytest.importorskip("ray")
    job = DiesOnce(log=tmp_path / "log", trap="n22")
    run_one(source, tmp_path / "two" / "de.spacy", job, running={"workers": 2})
    run_one(source, tmp_path / "one" / "de.spacy")
    assert contents(tmp_path / "two") == contents(tmp_path / "one")
    processes = {json.loads(line)[0] for line in job.log.read_text().splitlines()}
    assert "died" in job.noted() and len(processes - {os.getpid()}) == 3


def test_a_run_that_failed_on_a_joined_cluster_resumes_without_it(source, tmp_path):
    ray = pytest.importorskip("ray")
    out, job = tmp_path / "de.spacy", Capitals(log=tmp_path / "log")
    with workers.connect(None):
        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        # The dashboard's process is the one that would contact cloud metadata addresses.
        assert "dashboard" not in ray._private.worker._global_node.all_processes
        arguments = [source, out, ray.get_runtime_context().gcs_address]
        joined = subprocess.run([sys.executable, "-c", JOIN, *arguments], capture_output=True)
    assert b"\nspacy_codec.errors.CodecError: This record cannot be done." in joined.stderr
    assert run_one(source, out, job)["counts"]["written"] == 60
    assert job.noted()[1] == "Ann saw n21"


def test_an_address_with_no_cluster_is_explained(source, tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as deaf, pytest.raises(CodecError, match="Cannot reach Ray"):
        deaf.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*deaf.getsockname())
        run_one(source, tmp_path / "de.spacy", running={"ray_address": address})


@pytest.mark.parametrize("change", ["renamed", "unused"])
def test_a_ray_that_cannot_be_kept_private_is_refused(change, monkeypatch):
    ray, started = pytest.importorskip("ray"), []
    monkeypatch.setattr(ray, "init", lambda *_, **__: started.append(True))
    if change == "renamed":
        monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with (
        pytest.raises(CodecError, match=r"^Ray \S+ cannot be started privately"),
        workers.connect(None),
    ):
        pass
    assert bool(started) == (change == "unused")


def test_a_missing_ray_is_explained(source, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(CodecError, match="need Ray"):
        run_one(source, tmp_path / "de.spacy", Capitals(), running={"workers": 2})


@pytest.mark.parametrize(
    ("sizes", "count", "share"),
    [([16], 2, 8), ([16, 4], 2, 8), ([4, 4], 3, 2), ([1], 2, 0.5), ([1, 1], 5, 0.333)],
)
def test_every_worker_fits_on_some_node(sizes, count, share):
    assert workers.share(sizes, count) == share
