"""Where shards are processed: in this process, or in Ray actors."""

import logging
import math
import os
import re
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch
from urllib.parse import urlsplit

from .. import credentials, progress
from ..errors import CodecError
from ..pipeline.functions import SENT_CODE
from .jobs import Job
from .shards import Shard

RETRIES = 3  # Of a shard whose worker died.

Shards = Iterable[tuple[int, Shard]]  # Each with its index.


class Processed(NamedTuple):
    """What a worker returns for a shard."""

    shard: bytes  # The results, as the journal stores them.
    tagged: bytes  # The tagged input, if the worker tagged it.


class Worker:
    """Holds a run's jobs, which share the models of one process. A job is named by its index."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs

    def load(self, number: int) -> dict[str, Any]:
        with self.jobs[number].running():
            return self.jobs[number].load()

    def process(self, number: int, shard: Shard) -> Processed:
        job, count = self.jobs[number], len(shard.inputs)
        projections = count * sum(step.projections for step in job.steps)
        with job.running(), progress.step(count, projections):
            done = job(shard)
        done = replace(done, models=self.load(number))  # Only now is the engine known.
        return Processed(done.to_bytes(), b"" if shard.tagged else done.tagged)

    def map(self, number: int, shards: Shards) -> Iterator[tuple[int, Processed]]:
        return ((index, self.process(number, shard)) for index, shard in shards)


class Actor(Worker):
    """A worker on a Ray node, which may lack the command's environment and `--code` files."""

    def __init__(self, jobs: Sequence[Job], variables: dict[str, str], code: dict[str, bytes]):
        super().__init__(jobs)
        os.environ.update(variables | dict(os.environ))
        SENT_CODE.update(code)
        self._done = 0.0

    def process(self, number: int, shard: Shard) -> Processed:
        with progress.reporting(self._advance):
            return super().process(number, shard)

    def _advance(self, records: float) -> None:
        self._done += records

    def done(self) -> float:
        """Return how many records it has done. A second thread answers while the first works."""
        return self._done


def runtime_env(jobs: Sequence[Job]) -> tuple[dict[str, str], dict[str, bytes]]:
    """Return the environment variables and code that an `Actor` needs. Others may be secret."""
    directions = [settings for job in jobs for settings in job.directions()]
    code = {each.code: Path(each.code).read_bytes() for each in directions if each.code}
    names: set[str] = set()
    for settings in directions:
        names.update(credentials.variables_in(settings.translator_options.options))
    for text in code.values():  # Any quoted word in the code may name a variable.
        names.update(word.decode() for word in re.findall(rb"""["'](\w+)(?=["'])""", text))
    is_remote = any(job.uses_remote_translator() for job in jobs)
    prefixes = ("HF_TOKEN", "OPENAI_") if is_remote else ("HF_TOKEN",)
    needed = (name for name in os.environ if name in names or name.startswith(prefixes))
    return {name: os.environ[name] for name in needed}, code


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

    def load(self, number: int) -> dict[str, Any]:
        loading = [actor.load.remote(number) for actor in self.actors]
        first, *_ = map(_get, loading)
        return first

    def map(self, number: int, shards: Shards) -> Iterator[tuple[int, Processed]]:
        """Yield the shards as they finish. Each worker is sent only one at a time."""
        import ray

        idle, waiting = list(self.actors), iter(shards)
        busy: dict[Any, tuple[int, Any]] = {}
        while True:
            while idle and (following := next(waiting, None)):
                actor = idle.pop()
                busy[actor.process.remote(number, following[1])] = (following[0], actor)
            if not busy:
                return
            ready, _ = ray.wait(list(busy), timeout=1)
            self._show_progress()
            for reference in ready:
                index, actor = busy.pop(reference)
                idle.append(actor)
                yield index, _get(reference)

    def _show_progress(self) -> None:
        """Advance the progress bar. A restarting actor gives no answer, and then counts from 0."""
        import ray

        for actor in self.actors:
            with suppress(ray.exceptions.RayError):
                done = ray.get(actor.done.remote(), timeout=0.5)
                progress.advance(max(0, done - self._shown.get(actor, 0)))
                self._shown[actor] = done


def share(sizes: Sequence[int], count: int) -> float:
    """Return the most CPUs or GPUs that each of `count` workers can have on such nodes."""
    for whole in range(max(sizes), 0, -1):
        if sum(size // whole for size in sizes) >= count:
            return whole
    return math.floor(1000 / math.ceil(count / sum(sizes))) / 1000


@contextmanager
def start(
    jobs: Sequence[Job], count: int | None, address: str | None, use_gpus: bool
) -> Iterator[Worker | Cluster]:
    """Yield `count` Ray workers, or one worker in this process."""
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
