"""A run from start to end: check, load, process the missing shards, publish."""

import hashlib
import json
import math
import shelve
import sys
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from spacy.tokens import Doc, Span
from tqdm import tqdm

from .. import __version__
from ..errors import CodecError, say
from ..pipeline.functions import refuse_one_way
from . import workers as pools
from .inputs import Input, Survey
from .jobs import Job
from .outputs import WORKSPACE, Output, refuse_overwriting
from .shards import Shard
from .summary import summarise
from .workspace import FORMAT_VERSION, Workspace, digest

LIBRARIES = ("spacy", "torch", "transformers", "ctranslate2")

Tagged = MutableMapping[str, bytes]  # What `nlp` found in each shard, for the next language.


@dataclass(frozen=True)
class Task:
    """One output. A run into several languages has a task for each."""

    job: Job
    input: Input
    output: Output


def run(
    tasks: Sequence[Task],
    *,
    shard_size: int = 250,
    workers: int | None = None,
    ray_address: str | None = None,
    restart: bool = False,
) -> list[dict[str, Any]]:
    """Do what is left of each task, and return the manifests. All are checked before any starts."""
    tasks = [Task(task.job, task.input, task.output.checked()) for task in tasks]
    settings = [task.job.identity() for task in tasks]
    read = [path for task in tasks for path in (*task.input.paths().values(), *task.job.files())]
    refuse_overwriting(read, [path for task in tasks for path in task.output.paths()])
    refuse_one_way([route for task in tasks for route in task.job.routes()])
    survey, checksum = cache(Input.survey), cache(digest)
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())
        runs, tagged = [], stack.enter_context(shelve.open(f"{scratch}/tagged"))
        for task, chosen in zip(tasks, settings, strict=True):
            work = _Run(task, survey(task.input), shard_size, tagged)
            stack.enter_context(work.space.locked())
            files = task.input.paths() | {str(path): path for path in task.job.files()}
            work.prepare(chosen, {name: checksum(path) for name, path in files.items()}, restart)
            runs.append(work)
        begun = {name: commit for work in runs for name, commit in work.space.commits().items()}
        for task in tasks:  # All alike, so that they share their models.
            task.job.commits = {} if restart else begun
        # Even loading a job may cost money, if it learns a lexicon from its own translations.
        wanted = {n: work for n, work in enumerate(runs) if restart or not work.is_paid_up()}
        for work in wanted.values():
            work.learn(restart)
        use_gpus = all(chosen.get("device") != "cpu" for chosen in settings)
        jobs = [task.job for task in tasks]
        pool = stack.enter_context(pools.start(jobs, workers, ray_address, use_gpus))
        for number, work in wanted.items():
            work.identity["models"] = _as_json(pool.load(number))
            work.identity["models"].pop(
                "server", None
            )  # It may move. Each shard says where it was.
        for work in wanted.values():
            if restart:
                work.space.clear_shards()
            work.space.begin(work.identity)
        return [work.complete(pool, number, restart) for number, work in enumerate(runs)]


class _Run:
    """A task under way. Its `identity` is all that decides the content of its shards."""

    def __init__(self, task: Task, survey: Survey, shard_size: int, tagged: Tagged) -> None:
        self.input, self.output = task.input, task.output
        self.job, self.tagged = task.job, tagged
        self.survey, self.shard_size = survey, shard_size
        self.count = math.ceil(survey.records / shard_size)
        self.space = Workspace(task.output.beside(WORKSPACE))
        self.stamp = task.input.stamp()
        self.identity: dict[str, Any] = {}

    def prepare(self, settings: dict[str, Any], checksums: dict[str, str], restart: bool) -> None:
        """Find whatever can be found wrong without a model."""
        versions = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
        # Like a library, the user's code may be mended without losing any work.
        for code in {route.code for route in self.job.routes() if route.code}:
            versions["code"] = digest(Path(code))
        settings = {**settings, "input": self.input.settings(), "shard_size": self.shard_size}
        self.identity = {
            "format_version": FORMAT_VERSION,
            "versions": {"spacy-codec": __version__, **versions},
            "settings": _as_json(settings),
            "checksums": checksums,
        }
        if not restart:
            self.space.check(self.identity)
        _, doc = next(self.input.records())
        labels = self.job.labels(self.survey.labels)
        self.output.rehearse(_examples(doc, labels or ()), self.space.stage())
        if labels == [] and not (self.survey.labels or doc._.codec_fields):
            say(
                f"Warning: {self.input.path} has no spans, so its text is only translated. If it "
                "is labelled, name its --format; to find spans, give --nlp."
            )

    def is_paid_up(self) -> bool:
        return self.job.is_paid() and bool(self.output.finished(self._plan()))

    def learn(self, restart: bool) -> None:
        job, survey = self.job, self.survey
        job.translates = survey.translated < survey.records
        if job.is_paid():
            job.replies = self.space.replies(restart)
            if job.replies.exists():
                say(f"Reusing the replies in {self.space.folder}. Add --restart to ask again.")
        with job.running(), self._resumable(restart):
            job.learn(self.input, survey.translated > 0)

    def _plan(self) -> dict[str, Any]:
        """A finished output is made again if this changes. Other models are no reason to pay."""
        settings = self.identity["settings"] | _as_json(self.output.settings())
        inputs = {name: str(path) for name, path in self.input.paths().items()}
        plan = {**self.identity, "settings": settings, "inputs": inputs}
        return plan | {"models": {}} if self.job.is_paid() else plan

    @contextmanager
    def _resumable(self, restart: bool) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, OSError, CodecError) as error:
            replies = self.job.replies
            if not isinstance(error, CodecError) or (replies and replies.exists()):
                command = "The same command" + " without --restart" * restart
                error.add_note(f"{command} resumes the work on {self.output.path}.")
            raise

    def complete(
        self, pool: pools.Worker | pools.Cluster, job: int, restart: bool
    ) -> dict[str, Any]:
        plan = self._plan()
        if not restart and (manifest := self.output.finished(plan)):
            say(f"{self.output.path} is up to date. Add --restart to make it again.")
        else:
            if (earlier := self.space.versions()) != plan["versions"]:
                plan["begun_with"] = earlier
                changed = "other library versions or --code"
                say(f"{self.output.path} was begun with {changed}; see its manifest.")
            with self._resumable(restart):
                self._process(pool, job)
                self.output.spare_edits()
                shards = map(self.space.load, range(self.count))
                manifest = self.output.write(shards, self.space.stage(), plan, self.survey.skipped)
        self.space.clear()
        say(summarise(manifest, self.output, self.survey.skipped))
        return manifest

    def _process(self, pool: pools.Worker | pools.Cluster, job: int) -> None:
        done = {index for index in range(self.count) if self.space.has(index)}
        total, size = self.survey.records, self.shard_size
        initial = sum(min(size, total - index * size) for index in done)
        if done:
            say(f"Resuming {self.output.path}: {initial:,} of {total:,} records are done.")
        with tqdm(
            desc=self.output.path.name,
            total=total,
            initial=initial,
            unit=" records",
            smoothing=0,  # Records arrive in bursts.
            mininterval=0.2 if sys.stderr.isatty() else 30,
        ) as bar:
            for index, shard in pool.map(job, self._missing(done), bar.update):
                self.space.save(index, shard)
                if self.job.nlp:  # Only now are its labels known.
                    self.output.rehearse(shard.docs(), self.space.stage())
                if shard.tagged:
                    self.tagged.setdefault(self._key(shard), shard.tagged)

    def _key(self, shard: Shard) -> str:
        """The same for every language that tags the same records."""
        what = (
            self.job.nlp,
            replace(self.input, onto=None, bitext=None, reuse=None),
            shard.records,
        )
        return hashlib.sha256(repr(what).encode()).hexdigest()

    def _missing(self, done: set[int]) -> Iterator[tuple[int, Shard]]:
        """Shard boundaries are fixed, since a model's arithmetic depends on what it batches."""
        records = self.input.records()
        for index in range(self.count):
            batch = list(islice(records, self.shard_size))
            if self.input.stamp() != self.stamp:
                names = " or ".join(map(str, self.input.paths().values()))
                raise CodecError(f"{names} changed during the run. Start the run again.")
            if index not in done:
                shard = Shard.pack(*zip(*batch, strict=True))
                yield index, shard._replace(tagged=self.tagged.get(self._key(shard)))
            batch.clear()  # Docs that are held keep their Vocab from being replaced.


def _examples(doc: Doc, labels: Iterable[str]) -> Iterator[Doc]:
    """A record with no spans, and then with a short and a long one of each label."""
    doc.set_ents([])
    doc.spans.clear()
    yield doc
    for label in labels:
        example = Doc(doc.vocab, ["word"] * 5)
        example.ents = [Span(example, 0, 1, label), Span(example, 2, 5, label)]
        example._.codec_record, example._.codec_fields = doc._.codec_record, doc._.codec_fields
        yield example


def _as_json(value: Any) -> Any:
    """As it would be read back from a file, so that the two compare equal."""
    return json.loads(json.dumps(value, default=str))
