"""A run from start to end: check the input, load the models, process the shards, and publish."""

import hashlib
import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import distributions
from itertools import chain, groupby, islice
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
from .filters import CorpusFilter
from .inputs import CorpusStats, Input
from .jobs import Job
from .journal import Database, Journal
from .manifest import Manifest, as_json
from .outputs import PARTIAL, Group, Output, Staged
from .shards import Shard
from .store import ProjectionStore
from .summary import Timing, failure, summarise
from .writer import failures_of

LIBRARIES = ("spacy", "torch", "transformers", "ctranslate2")
# These settings decide where the spans go, and not what the translation is.
PROJECTION_SETTINGS = {"method", "method_config", "evidence", "encoder", "lexicon", "weights"}
PROJECTION_SETTINGS |= {"trim", "word_links"}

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
    read = [path for task in tasks for path in (*task.input.paths().values(), *task.job.files())]
    refuse_overwriting(read, [path for task in tasks for path in task.output.paths()])
    refuse_one_way([settings for task in tasks for settings in task.job.directions()])
    # These come first: if a file changes while it is read, the next run sees a difference.
    checksums = {path: digest(path) for path in dict.fromkeys(read) if path.exists()}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        runs, tagged = list[_TaskRun](), Database(scratch / "tagged")
        for task, corpus in zip(tasks, _read_inputs(tasks, scratch, shard_size), strict=True):
            runs.append(_TaskRun(task, len(runs), corpus, tagged, shard_size, limit, restart))
            stack.enter_context(runs[-1].journal.locked())
            runs[-1].check(checksums)
        groups = [list(members) for _, members in groupby(runs, lambda each: each.group or each)]
        # Even preparing a job may cost money, if it learns a lexicon from its own translations.
        unfinished = (group for group in groups if not all(each.is_complete() for each in group))
        pending = list(chain.from_iterable(unfinished))
        _prepare_jobs(runs, pending, restart)
        use_gpus = all(task.job.settings.device != "cpu" for task in tasks)
        jobs = [task.job for task in tasks]
        pool = stack.enter_context(pools.start(jobs, workers, ray_address, use_gpus))
        for task_run in pending:
            task_run.load_models(pool)
        for task_run in pending:
            task_run.begin()
        loading = time.monotonic() - started
        failures = [message for group in groups for message in _complete(group, pool, loading)]
    if failures:
        raise CodecError("\n".join(failures))
    return [task_run.manifest.to_dict() for task_run in runs]


def _read_inputs(tasks: Sequence[Task], scratch: Path, shard_size: int) -> list[CorpusStats]:
    """Read and check each task's input, and copy it to `scratch`. Tasks may share one."""
    corpora: dict[Any, CorpusStats] = {}
    keys = []
    for task in tasks:
        groups, is_layout = task.job.settings.spans, task.output.options.format in LAYOUTS
        with_docs = is_layout or any(step.needs_docs for step in task.job.steps)
        keys.append(key := (task.input, repr(groups), with_docs))
        if key not in corpora:
            copy = scratch / str(len(corpora))
            corpora[key] = task.input.read(copy, shard_size, groups, with_docs)
    return [corpora[key] for key in keys]


def _prepare_jobs(runs: list["_TaskRun"], pending: list["_TaskRun"], restart: bool) -> None:
    """Give the pending tasks' jobs all that they need before they are sent to the workers."""
    commits: dict[str, str] = {}
    for task_run in () if restart else runs:
        commits |= task_run.journal.commits()
    for task_run in runs:  # With the same revisions, the jobs can share their models.
        task_run.job.commits = commits
    for task_run in pending:
        splits = [other for other in runs if other.identity == task_run.identity]
        lexicon_owner = next(split for split in splits if split in pending)
        other_corpora = [split.corpus for split in splits if split is not task_run]
        task_run.prepare_job(other_corpora, lexicon_owner.job)


def _complete(members: list["_TaskRun"], pool: Pool, loading: float) -> list[str]:
    """Finish a lone task, or all the tasks of a group. Return a message for each that failed."""
    group = members[0].group
    if all(member.is_up_to_date() for member in members):
        for member in members:
            log(f"{member.output.path} is up to date. Add --restart to make it again.")
            member.manifest = member.output.earlier()
        if group:
            with group.describing([member.manifest for member in members]):
                pass  # Its card may have been deleted.
    else:
        for member in members:
            member.process(pool)
        # A dataset's splits must all have the same fields.
        marked = any(member.keeps_failures() for member in members)
        staged = {member: member.stage(marked) for member in members}
        if withheld := _reasons_to_withhold(members):
            for member in members:
                member.output.discard()
            return withheld
        with members[0].resumable():
            _publish(staged, group)
    for member in members:
        member.finish(loading)
    return list(filter(None, (failure(member.manifest, member.output) for member in members)))


def _reasons_to_withhold(members: list["_TaskRun"]) -> list[str]:
    """Return why the outputs must not be published, if they must not.

    A run that failed publishes no part of a group, and replaces no corpus that has more records.
    """
    reasons = []
    for member in (member for member in members if failure(member.manifest)):
        why, path = failure(member.manifest), member.output.path
        if member.group:
            reasons.append(
                f"{path}: {why} No split of {member.group.name} was written or replaced."
            )
        elif member.output.earlier().counts.get("written", 0) > member.manifest.counts["written"]:
            reasons.append(f"{why} {path} stays as an earlier run wrote it.")
    return reasons


def _publish(staged: dict["_TaskRun", Staged], group: Group | None) -> None:
    """Move the outputs into place. A group's old ones all go first, so that no kill mixes them."""
    for member, files in staged.items():
        member.output.make_way(files)
    if group:
        with group.describing([files.manifest for files in staged.values()]):
            for member, files in staged.items():
                member.output.withdraw(files)
    for member, files in staged.items():
        member.output.move_in(files)


class _TaskRun:
    """A task under way. `run` calls its public methods in the order in which they stand here.

    number: The task's index in the run, by which the workers know its job.
    tagged: The shards that a pipeline has tagged, which the run's other languages reuse.
    """

    def __init__(
        self,
        task: Task,
        number: int,
        corpus: CorpusStats,
        tagged: Database,
        shard_size: int,
        limit: int | None,
        restart: bool,
    ) -> None:
        self.job, self.input = task.job, task.input
        self.output, self.group = task.output, task.group
        self.number, self.corpus, self.tagged = number, corpus, tagged
        self.shard_size, self.restart = shard_size, restart
        self.limit = limit if limit and limit < corpus.records else None
        self.records = self.limit or corpus.records
        self.shard_count = math.ceil(self.records / shard_size)
        self.journal = Journal(task.output.beside(PARTIAL))
        home = task.group.home if task.group else task.output.path.parent
        self.cache = TranslationCache(task.job, task.output.path, home)
        self.identity = task.job.identity()
        self.plan = Manifest()  # All that decides the content of the shards.
        self.manifest = Manifest()  # That of the output, once it is staged.
        self._had_cache = False
        self._retried: Collection[str] = ()  # The flags of the sentences that it translates again.
        self._lexicon_seconds = 0.0  # The time that went on translating for the lexicon.
        self._seconds, self._processed = 0.0, 0  # This command's time at work, and its records.

    def check(self, checksums: dict[Path, str]) -> None:
        """Make the plan, and find whatever can be found wrong without loading a model."""
        job = self.job
        versions = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
        # Like a library, the user's code may be changed without losing any work.
        for code in {settings.code for settings in job.directions() if settings.code}:
            versions["code"] = digest(Path(code))
        reading = {
            "input": self.input.settings(),
            "shard_size": self.shard_size,
            "limit": self.limit,
        }
        files = self.input.paths() | {str(path): path for path in job.files()}
        self.plan = Manifest(
            versions={"spacy-codec": __version__, **versions},
            settings=as_json(self.identity | reading),
            checksums={name: checksums[path] for name, path in files.items()},
        )
        earlier = self.output.earlier()
        if self.limit and earlier.counts and not earlier.settings.get("limit"):
            raise CodecError(
                f"{self.output.path} holds a whole corpus, which a trial with --limit would "
                "replace. Name another output."
            )
        self.cache.adopt(self.journal.folder)
        self._had_cache = self.cache.exists()
        if not self._starts_again():
            self.journal.check(self.plan)
        self._check_output()

    def _check_output(self) -> None:
        """Choose the default policies, and check that the output can hold what the input has."""
        job, corpus, options = self.job, self.corpus, self.output.options
        doc, labels = corpus.first_doc(), job.output_labels(corpus.labels)
        self.output = self.output.with_defaults(doc, is_own_text=job.reads_target)
        # A pipeline's labels are not known yet, but those of --label-names can be checked.
        examples = _examples(doc, labels or labels_in(options.label_names or ()))
        self.output.dry_run(examples, self.journal.stage())
        is_writable = (formats.can_write(source, options) for source in corpus.docs())
        if labels is not None and options.format in LAYOUTS and not any(is_writable):
            raise CodecError(
                f"No record has all that {options.format} needs. Write another format."
            )
        if labels == [] and corpus.labels and job.settings.labels:
            raise CodecError(
                f"--labels keeps none of the labels in {self.input.path}, which are "
                f"{', '.join(sorted(corpus.labels))}. Name some, as they are after --rename."
            )
        if labels == [] and not (corpus.labels or corpus.has_pos or doc._.codec_fields):
            log(
                f"Warning: {self.input.path} has no spans, so its text is only translated. If it "
                "is labelled, name its --format; to find spans, give --nlp."
            )

    def is_complete(self) -> bool:
        """Return whether the output is known to be up to date before any model has loaded."""
        return self.job.uses_remote_translator() and self.is_up_to_date()

    def prepare_job(self, other_splits: list[CorpusStats], lexicon_owner: Job) -> None:
        """Give the job its translation cache and its lexicon, which a dataset's splits share."""
        job, corpus = self.job, self.corpus
        job.translates = corpus.translated < corpus.records
        job.cache_file = self.cache.file(self.restart)
        if job.uses_remote_translator():
            # An unusable translation was paid for, so only the same command asks for it again.
            was_withheld = self.journal.is_complete() and not self.journal.changes(self.plan)
            is_repeat = was_withheld or self.output.finished(self._output_plan())
            self._retried = UNUSABLE if is_repeat else OUTAGES
        if job.cache_file.exists():
            forget_failed(job.cache_file, self._retried)
        if self._had_cache and not self.restart:
            log(f"Reusing the translations in {self.cache.folder}. Add --restart to redo them.")
        if lexicon_owner is not job:
            job.use_lexicon_of(lexicon_owner)
            return
        started = time.monotonic()
        with job.running(), self.resumable(), progress.bar("Lexicon", self.records, delay=10):
            if job.learn_lexicon([corpus, *other_splits], self.input.bitext, self.records):
                self._lexicon_seconds = time.monotonic() - started

    def load_models(self, pool: Pool) -> None:
        # A server may move, and a lexicon grows as failed sentences get their translations.
        models = as_json(pool.load(self.number)).items()
        fixed = {key: value for key, value in models if key not in ("server", "lexicon")}
        self.plan = replace(self.plan, models=fixed)

    def begin(self) -> None:
        """Start or resume the journal. A retry of failed sentences starts from the last output."""
        if self._starts_again():
            self.journal.clear()
        self.journal.begin(self.plan)
        is_retry = self._retried == UNUSABLE and not (self.restart or self.limit)
        store = ProjectionStore(self.output.path)
        if is_retry and not self.journal.has_work() and store.path != store.corpus:
            for index, shard in enumerate(store.shards()):
                self.journal.save(index, shard.to_bytes())

    def is_up_to_date(self) -> bool:
        manifest = not self.restart and self.output.finished(self._output_plan())
        if not manifest or self.limit or self.journal.has_work():
            return False
        has_failures = UNUSABLE & manifest.counts["flags"].keys()
        return not (has_failures and self.job.uses_remote_translator())

    def process(self, pool: Pool) -> None:
        """Process the shards that the journal lacks."""
        started = time.monotonic() - self._lexicon_seconds
        done = set(filter(self._is_done, range(self.shard_count)))
        total, size = self.records, self.shard_size
        initial = sum(min(size, total - index * size) for index in done)
        if done:
            log(f"Resuming {self.output.path}: {initial:,} of {total:,} records are done.")
        with self.resumable(), progress.bar(self.output.path.name, total, initial):
            for index, (shard, tagged) in pool.map(self.number, self._missing(done)):
                self.journal.save(index, shard)
                if self.job.nlp:  # Only now are its labels known.
                    self.output.dry_run(Shard.from_bytes(shard).docs(), self.journal.stage())
                if tagged:
                    self.tagged.put(self._tagged_key(index), tagged)
            self.journal.mark_complete()
        self._processed = total - initial
        self._seconds += time.monotonic() - started

    def keeps_failures(self) -> bool:
        """Return whether it is an evaluation split that keeps a record with a failure."""
        output = self.output
        shards = self._filtered_shards if output.is_evaluation else ()
        projections = (projection for shard in shards for projection in shard.projections())
        policies = str(output.incomplete), str(output.flagged)
        return any(failures_of(apply_policy(projection, *policies)) for projection in projections)

    def stage(self, marked: bool) -> Staged:
        """Write the output and its side files, but not yet in their places."""
        started, plan = time.monotonic(), self._output_plan()
        output = self.output = replace(self.output, marked=marked)
        if (begun := self.journal.plan()) and begun.versions != plan.versions:
            plan = replace(plan, begun_with=begun.versions)
            log(f"{output.path} was begun with other library versions or --code; see its manifest.")
        with self.resumable(), progress.bar("Writing", self.records, delay=10):
            staged = output.stage(
                self._filtered_shards, self.journal.stage(), plan, self.corpus.skipped
            )
        del self._filtered_shards  # Its statistics are large, and the next task has its own.
        self.manifest = staged.manifest
        self._seconds += time.monotonic() - started
        return staged

    def finish(self, loading: float) -> None:
        """Clear up after the output is in place, and print its summary."""
        timing = Timing(
            loading - self._lexicon_seconds, self._seconds, self._processed, self._scale()
        )
        self.journal.clear()
        if not failure(self.manifest):
            self.cache.finish(has_all=not self.manifest.counts["failed"])
        skipped = self.corpus.skipped
        log(summarise(self.manifest, self.output, skipped, timing if self._seconds else None))

    @contextmanager
    def resumable(self) -> Iterator[None]:
        """Add to an error the note that the run can be resumed, if it can."""
        try:
            yield
        except (KeyboardInterrupt, OSError, CodecError) as error:
            cache_file = self.job.uses_remote_translator() and self.job.cache_file
            if not isinstance(error, CodecError) or (cache_file and cache_file.exists()):
                unless = " without --restart" if self.restart else ""
                error.add_note(f"The same command{unless} resumes the work on {self.output.path}.")
            raise

    def _starts_again(self) -> bool:
        """Return whether this run discards the journal's shards.

        It does with --restart; if they are another plan's complete result, which was never
        published; or if only the projection's settings differ and the translations are cached.
        """
        names = [name.split(".") for name in self.journal.changes(self.plan)]
        if self.restart or (names and self.journal.is_complete()):
            return True
        settings = {name[1] for name in names if name[0] == "settings"}
        # Other aligners read other files too. The translator's own files are among the settings.
        has_new_input = any(name[-1] in ("source", "onto", "reuse") for name in names)
        only_projection = bool(settings) and settings <= PROJECTION_SETTINGS and not has_new_input
        return only_projection and self.cache.exists()

    def _output_plan(self) -> Manifest:
        """Return the plan with the settings for writing. If it changes, the output is remade."""
        writing = self.output.settings() | {"min_score": self.job.min_score}
        return replace(
            self.plan,
            settings=self.plan.settings | as_json(writing),
            inputs={name: str(path) for name, path in self.input.paths().items()},
            # Other models are no reason to pay a translator again.
            models={} if self.job.uses_remote_translator() else self.plan.models,
        )

    @cached_property
    def _filtered_shards(self) -> CorpusFilter:
        return CorpusFilter(self._finished_shards, self.job, str(self.output.flagged))

    def _finished_shards(self) -> Iterator[Shard]:
        for index in range(self.shard_count):
            if not (data := self.journal.load(index)):
                raise OSError(f"{self.journal.folder} has lost a finished shard.")
            yield Shard.from_bytes(data)

    def _is_done(self, index: int) -> bool:
        if not (data := self.journal.load(index)):
            return False
        projections = Shard.from_bytes(data).projections() if self._retried else ()
        return not any(flag.reason in self._retried for each in projections for flag in each.flags)

    def _missing(self, done: set[int]) -> Iterator[tuple[int, Shard]]:
        """Yield the other shards. Their bounds are fixed, as batching affects a model's scores."""
        for index in range(self.shard_count):
            if index not in done:
                shard = self.corpus.shard(index).first(self.records - index * self.shard_size)
                yield index, replace(shard, tagged=self.tagged.get(self._tagged_key(index)) or b"")

    def _tagged_key(self, index: int) -> str:
        """Return a key that is the same for every language that tags the same records."""
        source = replace(self.input, onto=None, bitext=None, reuse=None)
        skipped = [entry["record"] for entry in self.corpus.skipped]
        return hashlib.sha256(repr((self.job.nlp, source, skipped, index)).encode()).hexdigest()

    def _scale(self) -> float | None:
        """Return how many times as much text the whole input has, if this is a trial."""
        if not self.limit:
            return None
        tried = sum(len(record.text) for record in islice(self.corpus.read(), self.limit))
        return self.corpus.characters / max(tried, 1)


def _examples(doc: Doc, labels: Iterable[str]) -> Iterator[Doc]:
    """Yield Docs for a dry run: one with no spans, and one with two spans for each label."""
    doc.set_ents([])
    doc.spans.clear()
    yield doc
    for label in labels:
        example = Doc(doc.vocab, ["word"] * 5)
        example.ents = [Span(example, 0, 1, label), Span(example, 2, 5, label)]
        example._.codec_record, example._.codec_fields = doc._.codec_record, doc._.codec_fields
        yield example
