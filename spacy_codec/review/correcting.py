"""The `correct` command: applying corrections to a corpus, with no model."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from .. import formats
from ..errors import CodecError, log
from ..files.privacy import unique_name
from ..files.writing import digest, refuse_overwriting
from ..records.filters import filter_spans_by_score
from ..runner.journal import Journal
from ..runner.manifest import Manifest
from ..runner.outputs import PARTIAL, Output
from ..runner.shards import Result, Shard, read_shards, write_shards
from ..runner.store import PROJECTIONS, ProjectionStore
from .applying import apply_decisions
from .audit import Audits
from .decisions import Decision
from .exports import Export
from .propagate import CorrectionModel
from .remap_offsets import remap, target_ranges, update_doc
from .rows import CorpusIndex, Row, rows_of
from .saved import SavedDecisions, is_saved


class Corrections:
    """The decisions that a corpus has, together with those of some files, in any order.

    accept_unchanged: Count an export's unchanged records as reviewed.
    missing: Whether to `keep` or `reject` the records that no export has.
    """

    def __init__(
        self,
        store: ProjectionStore,
        paths: Sequence[Path],
        options: formats.Options = formats.DEFAULTS,
        accept_unchanged: bool = False,
        reworded: bool = False,
        missing: str | None = None,
    ) -> None:
        if store.is_edited and store.corpus.resolve() not in map(Path.resolve, paths):
            raise CodecError(
                f"{store.corpus} has changed since it was written, and those changes would be "
                "lost. Name it among the corrections too."
            )
        self.store, self.paths = store, paths
        index = cache(partial(_index, store))
        self._files = [
            SavedDecisions(path, index)
            if is_saved(path)
            else Export(path, store, options, accept_unchanged, reworded)
            for path in paths
        ]
        self._exports = [file for file in self._files if isinstance(file, Export)]
        lacking = [export.lacking for export in self._exports]
        self._missing, self._policy = set.intersection(*lacking) if lacking else set(), missing
        if self._missing and missing == "reject":
            self._exports[0].deleted |= self._missing
        # These three are complete once `shards` has been read to its end.
        self.audits = Audits()
        self.disputed: list[dict[str, Any]] = []
        self.ids: set[tuple[int, str]] = set()

    def shards(self) -> Iterator[Shard]:
        """Yield the corrected shards. Corrections that match nothing are an error at the end."""
        for shard in self.store.shards():
            yield replace(shard, results=list(map(self._corrected, shard.results)))
        self._report_missing()
        for file in self._files:
            file.finish(self.store.corpus)
        if self.disputed:
            first = (f"{x['record']} ({', '.join(x['by'])})" for x in self.disputed[:5])
            log(
                f"Warning: Reviewers disagree on {len(self.disputed):,} of the sentences, which "
                f"stay as {self.store.corpus} has them. The first are in the records "
                f"{'; '.join(first)}. Every side is kept: choose in the page that `correct "
                "--report` writes."
            )

    def _report_missing(self) -> None:
        """Name the records that exports lack, and refuse to guess whether people deleted them.

        A file with few records, or with nothing but changes and verdicts, is a selection. Any other
        may as well be the whole corpus, less what people deleted.
        """
        for export in (each for each in self._exports if each.lacking):
            lacks = f"{export.path} lacks {len(export.lacking):,} of the corpus's records"
            numbers = sorted(export.lacking & self._missing or export.lacking)
            listed = ", ".join(map(str, numbers[:5])) + (", ..." if numbers[5:] else "")
            if self._missing and export.has_most and export.untouched and not self._policy:
                raise CodecError(
                    f"{lacks} (number {listed}). If people deleted them, add --missing reject. If "
                    "they were only not exported, add --missing keep. The file's "
                    f"{export.untouched:,} unchanged records stay unreviewed, unless you also add "
                    "--accept-unchanged."
                )
            if not self._missing:
                outcome = "The other files have them."
            elif self._policy == "reject":
                outcome = "Those that no export has are rejected."
            else:
                outcome = "They stay as they are. To take them out, add --missing reject."
            log(f"{lacks} (number {listed}). {outcome}")

    def _corrected(self, result: Result) -> Result:
        record, projection, doc = result.number, result.projection, result.to_doc()
        rows = rows_of(record, doc)
        merged = [{each.id: each for each in row.decisions} for row in rows]
        for file in self._files:
            for row, decision in file.decide(projection, rows):
                if merged[row.index].setdefault(decision.id, decision).outcome != decision.outcome:
                    raise CodecError(
                        f"{file.path}, record {record}: The decision {decision.id!r:.40} is not as "
                        "another file or the corpus has it. Make changes in the report, and save "
                        "the corrections again."
                    )
        decisions = [list(each.values()) for each in merged]
        for row, decided in zip(rows, decisions, strict=True):
            self._note(row, decided)
        if decisions == [row.decisions for row in rows]:
            return result
        try:
            return Result.from_doc(record, update_doc(doc, apply_decisions(rows, decisions)))
        except CodecError as error:
            names = ", ".join(map(str, self.paths))
            raise CodecError(f"{names}, for the corpus's record {record}: {error}") from None

    def _note(self, row: Row, decisions: list[Decision]) -> None:
        """Add a sentence's decisions to `audits`, `ids` and `disputed`."""
        self.audits.add(row, decisions)
        self.ids.update((row.record, each.id) for each in decisions)
        if len(conflicts := row.distinct_heads(decisions)) > 1:
            names = sorted(each.by or "an earlier reviewer" for each in conflicts)
            self.disputed.append({"record": row.record, "sentence": row.index + 1, "by": names})


def _index(store: ProjectionStore) -> CorpusIndex:
    index = CorpusIndex()
    for record, doc in store.records():
        index.add(rows_of(record, doc, **store.policies))
    return index


def correct(corrections: Corrections, output: Output, spread: bool = False) -> Manifest:
    """Write the corpus as a run would, and return its manifest."""
    store = corrections.store
    inputs = [store.corpus, store.path, *corrections.paths]
    refuse_overwriting([*inputs, store.manifest_path], output.paths())
    names = list(map(str, corrections.paths))
    settings: dict[str, Any] = store.settings | output.settings() | {"corrections": names}
    settings["spread"] = spread
    plan = Manifest(settings=settings, checksums={unique_name(x): digest(x) for x in inputs})
    journal = Journal(output.beside(PARTIAL))
    with journal.locked():
        stage = journal.stage()
        corrected = stage / f"corrected.{PROJECTIONS}"
        deque(write_shards(corrections.shards(), corrected), maxlen=0)
        if output.path.exists() and not _is_replaceable(output, inputs, corrections):
            raise CodecError(
                f"{output.path} exists, and may hold work that these corrections lack. Name all "
                "the reviewers' files in one command, or a new file as the last argument."
            )
        # An audit with no round comes with no decisions, so it cannot be worked out again.
        audits = [audit for audit in store.manifest.audits if "round" not in audit]
        audits += corrections.audits.estimates()
        plan = replace(plan, audits=audits, disputed=corrections.disputed)
        shards = _propagate(store, corrected) if spread else read_shards(corrected)
        output.publish(staged := output.stage(shards, stage, plan))
    return staged.manifest


def _propagate(store: ProjectionStore, corrected: Path) -> Iterator[Shard]:
    """Yield the shards with their unreviewed entities corrected as the reviewed ones suggest."""
    before = (each for shard in store.shards() for each in shard.projections())
    after = (each for shard in read_shards(corrected) for each in shard.projections())
    pairs = zip(before, after, strict=True)
    comparable = (pair for pair in pairs if len(pair[0].sentences) == len(pair[1].sentences))
    remapped = ((remap(old, new.target, target_ranges(new)), new) for old, new in comparable)
    model = CorrectionModel(remapped)
    changes = 0

    def revised(result: Result) -> Result:
        nonlocal changes
        old = result.projection
        new = filter_spans_by_score(model(old), store.settings.get("min_score") or 0, "keep")
        changes += len({x.mention for x in old.placed} - {x.mention for x in new.placed})
        return result.revised(new)

    for shard in read_shards(corrected):
        yield replace(shard, results=list(map(revised, shard.results)))
    log(f"The {model.spans:,} reviewed entities moved or removed {changes:,} of the others.")


def _is_replaceable(output: Output, inputs: list[Path], corrections: Corrections) -> bool:
    """Return whether the output is unedited, and came from the same files or fewer decisions."""
    used = set(map(unique_name, output.earlier().checksums))
    earlier = ProjectionStore(output.path)
    if unique_name(corrections.store.corpus) not in used or earlier.is_edited:
        return False
    if used <= set(map(unique_name, inputs)):
        return True
    rows = (row for record, doc in earlier.records() for row in rows_of(record, doc))
    return all((row.record, each.id) in corrections.ids for row in rows for each in row.decisions)
