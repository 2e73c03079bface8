"""A run from start to end: check, load, process the missing shards, publish."""

import hashlib
import json
import math
import shelve
import time
from collections.abc import Collection, Iterable, Iterator, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import distributions
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from spacy.tokens import Doc, Span

from .. import __version__, formats, progress
from ..errors import CodecError, log
from ..files.writing import digest, refuse_overwriting
from ..formats.layouts.hf import labels_in
from ..formats.layouts.schema import LAYOUTS
from ..memory import gc_threshold
from ..pipeline.functions import refuse_one_way
from ..records.filters import apply_policy
from ..records.record import OUTAGES, UNUSABLE
from ..translate.cache import forget_failed
from . import workers as pools
from .cache import TranslationCache
from .filters import screened
from .inputs import CorpusStats, Input
from .jobs import Job
from .journal import FORMAT_VERSION, Journal
from .outputs import PARTIAL, Group, Output, Staged
from .shards import Shard, saved
from .store import ProjectionStore
from .summary import Pace, failure, summarise
from .writer import failures_of

LIBRARIES = ("spacy", "torch", "transformers", "ctranslate2")
# These settings decide where the spans go, and not what the translation is.
PLACING = "method method_config evidence encoder lexicon weights trim word_links".split()  # noqa: SIM905

Tagged = MutableMapping[str, bytes]  # What `nlp` found in each shard, for the next language.
Pool = pools.Worker | pools.Cluster


@dataclass(frozen=True)
class Task:
    """One output. A run into several languages has a task for each."""

    job: Job
    input: Input
    output: Output
    group: Group | None = None  # A group's tasks follow each other.


@gc_threshold()
def run(
    tasks: Sequence[Task],
    *,
    shard_size: int = 250,
    workers: int | None = None,
    ray_address: str | None = None,
    restart: bool = False,
    limit: int | None = None,
) -> list[dict[str, Any]]:
    """Do what is left of each task, and return the manifests. All are checked before any starts.

    limit: Do only so many records, and say how long all would take.
    RAISES: After all the tasks, if one failed on much of its input.
    """
    started = time.monotonic()
    tasks = [replace(task, output=task.output.checked()) for task in tasks]
    settings = [task.job.identity() for task in tasks]
    read = [path for task in tasks for path in (*task.input.paths().values(), *task.job.files())]
    refuse_overwriting(read, [path for task in tasks for path in task.output.paths()])
    refuse_one_way([route for task in tasks for route in task.job.routes()])
    # These come first: if a file changes while it is read, the next run sees a difference.
    checksums = {path: digest(path) for path in dict.fromkeys(read) if path.exists()}
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())
        runs, tagged = [], stack.enter_context(shelve.open(f"{scratch}/tagged"))
        inputs = enumerate(dict.fromkeys(task.input for task in tasks))
        surveys = {each: each.survey(Path(scratch, str(n)), shard_size) for n, each in inputs}
        for task, chosen in zip(tasks, settings, strict=True):
            work = _Run(task, surveys[task.input], shard_size, limit, tagged)
            stack.enter_context(work.space.locked())
            files = task.input.paths() | {str(path): path for path in task.job.files()}
            work.prepare(chosen, {name: checksums[path] for name, path in files.items()}, restart)
            runs.append(work)
        begun = {name: commit for work in runs for name, commit in work.space.commits().items()}
        for task in tasks:  # All alike, so that they share their models.
            task.job.commits = {} if restart else begun
        # Even loading a job may cost money, if it learns a lexicon from its own translations.
        by_group = groupby(enumerate(runs), lambda item: item[1].group or item[1])
        groups, wanted = [dict(members) for _, members in by_group], dict[int, _Run]()
        for members in groups:
            if restart or not all(work.is_paid_up() for work in members.values()):
                wanted |= members
        for number, work in wanted.items():  # A dataset's splits share one lexicon.
            alike = [n for n, chosen in enumerate(settings) if chosen == settings[number]]
            teacher = next((wanted[n].job for n in alike if n < number and n in wanted), None)
            work.learn(restart, [runs[n].survey for n in alike if n != number], teacher)
        use_gpus = all(chosen.get("device") != "cpu" for chosen in settings)
        jobs = [task.job for task in tasks]
        pool = stack.enter_context(pools.start(jobs, workers, ray_address, use_gpus))
        for number, work in wanted.items():
            # A server may move, and a lexicon grows as failed sentences get their translations.
            models = _as_json(pool.load(number))
            work.identity["models"] = {
                k: v for k, v in models.items() if k not in ("server", "lexicon")
            }
        for work in wanted.values():
            work.begin(restart)
        loading = time.monotonic() - started
        failures = [why for each in groups for why in _complete(each, pool, restart, loading)]
    if failures:
        raise CodecError("\n".join(failures))
    return [work.manifest for work in runs]


def _complete(runs: dict[int, "_Run"], pool: Pool, restart: bool, loading: float) -> list[str]:
    """Finish a lone task, or a group's, by their numbers. Returns why any of them failed."""
    members = list(runs.values())
    group = members[0].group
    if not restart and all(work.is_up_to_date() for work in members):
        for work in members:
            log(f"{work.output.path} is up to date. Add --restart to make it again.")
            work.manifest = work.output.earlier()
        if group:
            with group.describing([work.manifest for work in members]):
                pass  # Its card may have been deleted.
    else:
        for number, work in runs.items():
            work.process(pool, number, restart)
        # A dataset's splits must all have the same fields.
        marked = any(work.keeps_failures() for work in members)
        drafts = {work: work.draft(marked, restart) for work in members}
        if withheld := _reasons_to_withhold(members):
            for work in members:
                work.output.discard()
            return withheld
        with members[0].resumable(restart):
            _publish(drafts, group)
    for work in members:
        work.finish(loading)
    return list(filter(None, (failure(work.manifest, work.output) for work in members)))


def _reasons_to_withhold(members: list["_Run"]) -> list[str]:
    """A failed run publishes no part of a group, and replaces no corpus that has more records."""
    reasons = []
    for work in (work for work in members if failure(work.manifest)):
        why, path = failure(work.manifest), work.output.path
        had = work.output.earlier().get("counts", {}).get("written", 0)
        if work.group:
            reasons.append(f"{path}: {why} No split of {work.group.name} was written or replaced.")
        elif had > work.manifest["counts"]["written"]:
            reasons.append(f"{why} {path} stays as an earlier run wrote it.")
    return reasons


def _publish(drafts: dict["_Run", Staged], group: Group | None) -> None:
    """A group's earlier members all go before any new one comes, so not even a kill mixes them."""
    for work, draft in drafts.items():
        work.output.make_way(draft)
    if group:
        with group.describing([draft.manifest for draft in drafts.values()]):
            for work, draft in drafts.items():
                work.output.withdraw(draft)
    for work, draft in drafts.items():
        work.output.move_in(draft)


class _Run:
    """A task under way. Its `identity` is all that decides the content of its shards."""

    def __init__(
        self, task: Task, survey: CorpusStats, shard_size: int, limit: int | None, tagged: Tagged
    ) -> None:
        self.input, self.output, self.group = task.input, task.output, task.group
        self.job, self.tagged = task.job, tagged
        self.survey, self.shard_size = survey, shard_size
        self.limit = limit if limit and limit < survey.records else None
        self.records = self.limit or survey.records
        self.count = math.ceil(self.records / shard_size)
        self.space = Journal(task.output.beside(PARTIAL))
        self.identity: dict[str, Any] = {}
        home = task.group.home if task.group else task.output.path.parent
        self.cache = TranslationCache(task.job, task.output.path, home)
        self.had_replies = False
        self.retried: Collection[str] = ()  # The flags of the sentences that it asks for again.
        self.head_start = 0.0  # Seconds that went on translating, for the lexicon.
        self.seconds, self.processed = 0.0, 0  # This run's own time at work, and its records.
        self.last_pass = 1
        self.manifest: dict[str, Any] = {}

    def prepare(self, settings: dict[str, Any], checksums: dict[str, str], restart: bool) -> None:
        """Find whatever can be found wrong without a model."""
        versions = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
        # Like a library, the user's code may be mended without losing any work.
        for code in {route.code for route in self.job.routes() if route.code}:
            versions["code"] = digest(Path(code))
        settings = {**settings, "input": self.input.settings(), "shard_size": self.shard_size}
        settings["limit"] = self.limit
        self.identity = {
            "format_version": FORMAT_VERSION,
            "versions": {"spacy-codec": __version__, **versions},
            "settings": _as_json(settings),
            "checksums": checksums,
        }
        self._check_trial()
        self.cache.adopt(self.space.old_replies)
        self.had_replies = self.cache.exists()
        if not (restart or self._starts_again()):
            self.space.check(self.identity)
        doc = next(self.survey.docs())
        labels = self.job.labels(self.survey.labels)
        self.output = self.output.with_defaults(doc, is_own_text=self.job.reads_target)
        options = self.output.options
        # A pipeline's labels are not known yet, but those of --label-names can be checked.
        examples = _examples(doc, labels or labels_in(options.label_names or ()))
        self.output.dry_run(examples, self.space.stage())
        is_writable = (formats.can_write(record, options) for record in self.survey.docs())
        if labels is not None and options.format in LAYOUTS and not any(is_writable):
            raise CodecError(
                f"No record has all that {options.format} needs. Write another format."
            )
        if labels == [] and self.survey.labels and self.job.settings.labels:
            raise CodecError(
                f"--labels keeps none of the labels in {self.input.path}, which are "
                f"{', '.join(sorted(self.survey.labels))}. Name some, as they are after --rename."
            )
        if labels == [] and not (self.survey.labels or self.survey.has_pos or doc._.codec_fields):
            log(
                f"Warning: {self.input.path} has no spans, so its text is only translated. If it "
                "is labelled, name its --format; to find spans, give --nlp."
            )

    def _check_trial(self) -> None:
        earlier = self.output.earlier()
        if self.limit and earlier and not earlier.get("settings", {}).get("limit"):
            raise CodecError(
                f"{self.output.path} holds a whole corpus, which a trial with --limit would "
                "replace. Name another output."
            )

    def _starts_again(self) -> bool:
        """Return whether this run replaces the saved shards, though it was not told to restart.

        It does if they are a complete result that was never published, or if they differ only in
        how spans are projected and their translations are in the cache.
        """
        names = [name.split(".") for name in self.space.changes(self.identity)]
        if names and self.space.is_complete():
            return True
        settings = [name[1] for name in names if name[0] == "settings"]
        # Other evidence reads other files too. The translations' own are among the settings.
        inputs = {"source", "onto", "reuse"}.intersection(name[-1] for name in names)
        is_placing = bool(settings) and set(settings) <= set(PLACING) and not inputs
        return is_placing and self.cache.exists()

    def is_up_to_date(self) -> bool:
        manifest = self.output.finished(self._plan())
        if not manifest or self.limit or self.space.has_work():
            return False
        return not (
            self.job.uses_remote_translator() and UNUSABLE & manifest["counts"]["flags"].keys()
        )

    def is_paid_up(self) -> bool:
        return self.job.uses_remote_translator() and self.is_up_to_date()

    def learn(self, restart: bool, others: list[CorpusStats], teacher: Job | None) -> None:
        job, survey = self.job, self.survey
        job.translates = survey.translated < survey.records
        job.replies = self.cache.file(restart)
        if job.uses_remote_translator():
            # A reply that was paid for is asked for again only if nothing else has changed.
            was_withheld = self.space.is_complete() and not self._starts_again()
            is_repeat = was_withheld or self.output.finished(self._plan())
            self.retried = UNUSABLE if is_repeat else OUTAGES
        if job.replies.exists():
            forget_failed(job.replies, self.retried)
        if self.had_replies and not restart:
            log(f"Reusing the replies in {self.cache.folder}. Add --restart to ask again.")
        if teacher:
            return job.learn_from(teacher)
        bar = progress.bar("Lexicon", self.records, delay=10)
        started = time.monotonic()
        with job.running(), self.resumable(restart), bar:
            if job.learn([survey, *others], self.input.bitext, self.records):
                self.head_start = time.monotonic() - started

    def begin(self, restart: bool) -> None:
        if restart or self._starts_again():
            self.space.clear()
        self.space.begin(self.identity)
        archive = ProjectionStore(self.output.path)
        is_second_try = self.retried == UNUSABLE and not (
            restart or self.limit or self.space.has_work()
        )
        if is_second_try and archive.path != archive.corpus:
            for index, shard in enumerate(archive.shards()):
                self.space.save(index, shard)

    def _plan(self) -> dict[str, Any]:
        """A finished output is made again if this changes. Other models are no reason to pay."""
        writing = self.output.settings() | {"min_score": self.job.floor}
        settings = self.identity["settings"] | _as_json(writing)
        inputs = {name: str(path) for name, path in self.input.paths().items()}
        plan = {**self.identity, "settings": settings, "inputs": inputs}
        return plan | {"models": {}} if self.job.uses_remote_translator() else plan

    @contextmanager
    def resumable(self, restart: bool) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, OSError, CodecError) as error:
            replies = self.job.uses_remote_translator() and self.job.replies
            if not isinstance(error, CodecError) or (replies and replies.exists()):
                command = "The same command" + " without --restart" * restart
                error.add_note(f"{command} resumes the work on {self.output.path}.")
            raise

    def process(self, pool: Pool, job: int, restart: bool) -> None:
        """Do the shards that are missing, in each pass."""
        started = time.monotonic() - self.head_start
        with self.resumable(restart):
            self.processed = self._first_pass(pool, job)
            self.last_pass = self._second_pass(pool, job)
            self.space.mark_complete()
        self.seconds += time.monotonic() - started

    def keeps_failures(self) -> bool:
        """Return whether it is an evaluation split that keeps a record with a failure."""
        output = self.output
        shards = self._screened() if output.is_evaluation else ()
        projections = (projection for shard in shards for projection in shard.projections())
        policies = str(output.incomplete), str(output.flagged)
        return any(failures_of(apply_policy(projection, *policies)) for projection in projections)

    def draft(self, marked: bool, restart: bool) -> Staged:
        """Write the output and its side files, but not yet in their places."""
        started, plan = time.monotonic(), self._plan()
        output = self.output = replace(self.output, marked=marked)
        if (earlier := self.space.versions()) != plan["versions"]:
            plan["begun_with"] = earlier
            log(f"{output.path} was begun with other library versions or --code; see its manifest.")
        with self.resumable(restart), progress.bar("Writing", self.records, delay=10):
            draft = output.draft(self._screened(), self.space.stage(), plan, self.survey.skipped)
        self.manifest = draft.manifest
        self.seconds += time.monotonic() - started
        return draft

    def finish(self, loading: float) -> None:
        """Clear up after the output is in place, and print its summary."""
        pace = Pace(loading - self.head_start, self.seconds, self.processed, self._scale())
        self.space.clear()
        if not failure(self.manifest):
            self.cache.finish(has_all=not self.manifest["counts"].get("failed"))
        skipped = self.survey.skipped
        log(summarise(self.manifest, self.output, skipped, pace if self.seconds else None))

    def _screened(self) -> Iterator[Shard]:
        load = partial(self.space.load, number=self.last_pass)
        return screened(load, self.count, self.job, str(self.output.flagged))

    def _scale(self) -> float | None:
        """For a trial, how many times as much text the whole input has."""
        if not self.limit:
            return None
        tried = sum(len(doc.text) for doc in islice(self.survey.docs(), self.limit))
        return self.survey.characters / max(tried, 1)

    def _first_pass(self, pool: Pool, job: int) -> int:
        """Returns how many records were left to do."""
        done = set(filter(self._is_done, range(self.count)))
        total, size = self.records, self.shard_size
        initial = sum(min(size, total - index * size) for index in done)
        if done:
            log(f"Resuming {self.output.path}: {initial:,} of {total:,} records are done.")
        with progress.bar(self.output.path.name, total, initial):
            for index, shard in pool.map(job, self._missing(done)):
                self.space.save(index, shard)
                if self.job.nlp:  # Only now are its labels known.
                    self.output.dry_run(shard.docs(), self.space.stage())
                if shard.tagged:
                    self.tagged.setdefault(self._key(shard), shard.tagged)
        return total - initial

    def _second_pass(self, pool: Pool, job: int) -> int:
        """Revise each shard, if the job learns from them all. Returns the last pass's number."""
        space, indexes = self.space, range(self.count)
        with self.job.running():
            revise = self.job.study(doc for index in indexes for doc in space.load(index).docs())
        if revise is None:
            return 1
        missing = [index for index in indexes if not space.has(index, 2)]
        done = self.records - sum(len(space.load(index).records) for index in missing)
        with progress.bar("Second pass", self.records, done):
            for index, shard in pool.map(job, ((n, space.load(n)) for n in missing), revise):
                space.save(index, shard, 2)
        return 2

    def _is_done(self, index: int) -> bool:
        if not self.space.has(index):
            return False
        projections = self.space.load(index).projections() if self.retried else ()
        return not any(flag.reason in self.retried for each in projections for flag in each.flags)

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
        for index, shard in enumerate(islice(saved(self.survey.copy), self.count)):
            if (wanted := self.records - index * self.shard_size) < len(shard.records):
                shard = Shard.pack(shard.records[:wanted], islice(shard.docs(), wanted))
            if index not in done:
                yield index, shard._replace(tagged=self.tagged.get(self._key(shard)))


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
