"""Where shards are processed: in this process, or in Ray actors."""

import logging
import math
import os
import re
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from .. import credentials, progress
from ..errors import CodecError
from ..pipeline.functions import SENT_CODE
from .jobs import Job, Revise
from .shards import Shard

RETRIES = 3  # Of a shard whose worker died.

Shards = Iterable[tuple[int, Shard]]


class Worker:
    """Holds a run's jobs, which share the models of one process."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs

    def load(self, job: int) -> dict[str, Any]:
        with self.jobs[job].running():
            return self.jobs[job].load()

    def process(self, job: int, shard: Shard, revise: Revise | None = None) -> Shard:
        """With `revise`, the shard is a result of the first pass."""
        work, count = self.jobs[job], len(shard.records)
        with work.running(), progress.step(count, count * work.projections):
            if not (revise or shard.tagged):
                shard = shard._replace(tagged=work.tag(shard.docs()))
            docs = revise(work, shard.docs()) if revise else work(shard.tagged_docs())
            done = Shard.pack(shard.records, docs)
        return done._replace(models=shard.models or self.load(job), tagged=shard.tagged)

    def map(self, job: int, shards: Shards, revise: Revise | None = None) -> Shards:
        return ((index, self.process(job, shard, revise)) for index, shard in shards)


class Actor(Worker):
    """On a node that may have neither the command's environment nor its `--code` files."""

    def __init__(self, jobs: Sequence[Job], variables: dict[str, str], code: dict[str, bytes]):
        super().__init__(jobs)
        os.environ.update(variables | dict(os.environ))
        SENT_CODE.update(code)
        self._done = 0.0

    def process(self, job: int, shard: Shard, revise: Revise | None = None) -> Shard:
        with progress.reporting(self._advance):
            return super().process(job, shard, revise)

    def _advance(self, records: float) -> None:
        self._done += records

    def done(self) -> float:
        """The records so far. A second thread answers, while the first works."""
        return self._done


def runtime_env(jobs: Sequence[Job]) -> tuple[dict[str, str], dict[str, bytes]]:
    """The variables and code that an `Actor` needs: no more, since the rest may be secret."""
    routes = [route for job in jobs for route in job.routes()]
    code = {route.code: Path(route.code).read_bytes() for route in routes if route.code}
    named = {
        name
        for route in routes
        for name in credentials.variables_in(route.translator_options.options)
    }
    named.update(
        x.decode() for text in code.values() for x in re.findall(rb"""["'](\w+)(?=["'])""", text)
    )
    clients = (
        "HF_TOKEN",
        *(["OPENAI_"] if any(job.uses_remote_translator() for job in jobs) else []),
    )
    return {k: v for k, v in os.environ.items() if k in named or k.startswith(clients)}, code


class Cluster:
    """A `Worker` in each of several actors. Shards travel through Ray: no shared disk is needed."""

    def __init__(self, jobs: Sequence[Job], count: int | None, use_gpus: bool) -> None:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        kind = "GPU" if use_gpus and any(node.get("GPU") for node in nodes) else "CPU"
        sizes = [int(node[kind]) for node in nodes if node.get(kind, 0) >= 1]
        if not sizes:
            raise CodecError("The Ray cluster has no node with a CPU or GPU to spare. Add one.")
        count = count or (sum(sizes) if kind == "GPU" else len(sizes))
        options = {"max_concurrency": 2, "num_cpus": 0, f"num_{kind.lower()}s": share(sizes, count)}
        if kind == "GPU":
            options["num_gpus"] = min(options["num_gpus"], 1)
        remote: Any = ray.remote(Actor)
        actor = remote.options(max_restarts=-1, max_task_retries=RETRIES, **options)
        self.actors = [actor.remote(jobs, *runtime_env(jobs)) for _ in range(count)]
        self._shown: dict[Any, float] = {}

    def load(self, job: int) -> dict[str, Any]:
        loading = [actor.load.remote(job) for actor in self.actors]
        first, *_ = map(_get, loading)
        return first

    def map(self, job: int, shards: Shards, revise: Revise | None = None) -> Shards:
        """Yield shards as they finish, with no more in hand than one a worker."""
        import ray

        idle, waiting, sent_once = list(self.actors), iter(shards), ray.put(revise)
        busy: dict[Any, tuple[int, Any]] = {}
        while True:
            while idle and (following := next(waiting, None)):
                actor = idle.pop()
                busy[actor.process.remote(job, following[1], sent_once)] = (following[0], actor)
            if not busy:
                return
            ready, _ = ray.wait(list(busy), timeout=1)
            self._show_progress()
            for reference in ready:
                index, actor = busy.pop(reference)
                idle.append(actor)
                yield index, _get(reference)

    def _show_progress(self) -> None:
        """An actor that is being replaced gives no answer, and then starts from nothing."""
        import ray

        for actor in self.actors:
            with suppress(ray.exceptions.RayError):
                done = ray.get(actor.done.remote(), timeout=0.5)
                progress.advance(max(0, done - self._shown.get(actor, 0)))
                self._shown[actor] = done


def share(sizes: Sequence[int], count: int) -> float:
    """The most CPUs or GPUs that each of `count` workers can have, on nodes of these sizes."""
    for whole in range(max(sizes), 0, -1):
        if sum(size // whole for size in sizes) >= count:
            return whole
    return math.floor(1000 / math.ceil(count / sum(sizes))) / 1000


@contextmanager
def start(
    jobs: Sequence[Job], count: int | None, address: str | None, use_gpus: bool
) -> Iterator[Worker | Cluster]:
    if address is None and (count or 1) == 1:
        yield Worker(jobs)
    else:
        with connect(address):
            yield Cluster(jobs, count, use_gpus)


@contextmanager
def connect(address: str | None) -> Iterator[None]:
    """Join the cluster at `address`, or start a private one that listens on loopback only."""
    settings = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address is None:
        # Despite its name, this is Ray's switch for loopback on every system. It is read on import.
        settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with patch.dict(os.environ, settings):
        try:
            import ray
        except ImportError:
            raise CodecError(
                "--workers and --ray-address need Ray. Install it with: pip install ray"
            ) from None
        try:
            if address is None:
                _start_privately()
            else:
                where = urlsplit(f"//{address.removeprefix('ray://')}")
                if where.port:  # Ray itself retries a wrong address for minutes.
                    socket.create_connection((where.hostname, where.port), timeout=20).close()
                ray.init(address, logging_level=logging.ERROR)
        except CodecError:
            raise
        except (OSError, ValueError, ray.exceptions.RayError) as error:
            if address is None:
                raise CodecError(f"Cannot start Ray ({error}). Leave out --workers.") from None
            raise CodecError(
                f"Cannot reach Ray at {address} ({error}). "
                "Give --ray-address the HOST:PORT that `ray start --head` printed."
            ) from None
        try:
            yield
        finally:
            ray.shutdown()


def _start_privately() -> None:
    """Start Ray without its API server, and on loopback even if it was imported before.

    With no dashboard and with usage reporting off, that server still asks the cloud providers'
    metadata addresses where it runs. No setting prevents that, so two private names are patched.
    """
    import ray

    changed = f"Ray {ray.__version__} cannot be started privately. Start it with `ray start --head`"
    remedy = f"{changed} and give --ray-address, or leave out --workers."
    with ExitStack() as stack:
        try:
            server = stack.enter_context(patch("ray._private.node.Node.start_api_server"))
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        except (AttributeError, ImportError):
            raise CodecError(remedy) from None
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR)
    if not server.called:
        ray.shutdown()
        raise CodecError(remedy)


def _get(reference: Any) -> Any:
    import ray
    from ray.exceptions import RayError, RayTaskError

    try:
        return ray.get(reference)
    except RayTaskError as error:
        if isinstance(error.cause, CodecError | OSError):
            raise error.cause from None
        raise
    except RayError as error:
        raise CodecError(
            f"A Ray worker keeps dying ({type(error).__name__}), perhaps for lack of memory. "
            "Finished shards are kept: run the command again with fewer --workers."
        ) from None
