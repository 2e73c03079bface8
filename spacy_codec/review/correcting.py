"""Applying corrections to a corpus. It takes no model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from .. import __version__, credentials, formats
from ..corpus.archive import Archive
from ..corpus.outputs import WORKSPACE, Output
from ..corpus.shards import Shard
from ..corpus.workspace import FORMAT_VERSION, Workspace
from ..errors import CodecError, say
from ..files.writing import digest, refuse_overwriting
from ..pipeline.docs import relabelled
from ..pipeline.extensions import projection_of
from ..projection.incomplete import believed
from ..projection.record import Excerpt
from ..projection.review import revise
from . import audit
from .exports import Export
from .rows import Rows
from .saved import Decision, SavedDecisions, is_saved
from .spreading import Fixes


class Corrections:
    """Several files' decisions on one corpus. Where they differ, the later file's stand."""

    def __init__(
        self,
        archive: Archive,
        paths: Sequence[Path],
        options: formats.Options = formats.DEFAULTS,
        trusting: bool = False,
    ) -> None:
        if archive.is_edited and archive.corpus.resolve() not in map(Path.resolve, paths):
            raise CodecError(
                f"{archive.corpus} has changed since it was written, and those changes would be "
                "lost. Name it among the corrections too."
            )
        self.archive, self.paths = archive, paths
        self._files = [
            SavedDecisions(path) if is_saved(path) else Export(path, archive, options, trusting)
            for path in paths
        ]
        self._rows, self._disputed = Rows(), Counter[int]()
        # For each corpus that an audit was drawn from: by rank, the right and the placed spans.
        self._audits: dict[str | None, dict[int, tuple[int, int]]] = defaultdict(dict)

    def shards(self) -> Iterator[Shard]:
        """The corrected ones. Corrections that are left over are an error at the end."""
        for shard in self.archive.shards():
            docs = map(self._corrected, shard.records, shard.docs())
            yield Shard.pack(shard.records, docs)._replace(models=shard.models)
        for file in self._files:
            file.finish(self.archive.corpus)
            if file.corpus not in (None, self._rows.corpus):
                say(
                    f"Warning: {file.path} is from the report of another version of "
                    f"{self.archive.corpus}. Its own decisions apply, but not that version's or "
                    "its audit. For those, correct the corpus that its report was written with."
                )
        if self._disputed:
            records = ", ".join(map(str, list(self._disputed)[:10]))
            say(
                f"Warning: The files disagree on {self._disputed.total():,} of the sentences, and "
                f"the later file's decisions stand. The first are in the records {records}."
            )

    def _corrected(self, record: int, doc: Doc) -> Doc:
        projection = projection_of(doc)
        rows = list(self._rows.of(record, projection))
        decided: dict[int, Decision] = {}
        for file in self._files:
            for index, decision in file.decide(record, projection, rows):
                if _outcome(decided.get(index, decision)) != _outcome(decision):
                    self._disputed[record] += 1
                decided[index] = decision
                if decision.audit is not None and audit.is_eligible(rows[index].excerpt):
                    self._audits[file.corpus][decision.audit] = _judged(
                        rows[index].excerpt, decision
                    )
        if not decided:
            return doc
        verdicts = {index: decision.verdict for index, decision in decided.items()}
        placed = [span for decision in decided.values() for span in decision.placed]
        try:
            return relabelled(doc, revise(projection, verdicts, placed))
        except CodecError as error:
            names = ", ".join(map(str, self.paths))
            raise CodecError(f"{names}, for the corpus's record {record}: {error}") from None

    def audit(self) -> dict[str, Any] | None:
        """The precision before these corrections, once all the shards have been taken."""
        verdicts = self._audits[self._rows.corpus]
        found = audit.estimate(verdicts)
        if (counted := found["sentences"] if found else 0) < len(verdicts):
            say(
                f"Warning: Sentence {counted + 1} of the random sample was skipped, so the audit "
                f"leaves out the {len(verdicts) - counted:,} after it. Judge that one too."
            )
        return found


def correct(corrections: Corrections, output: Output, spread: bool = False) -> dict[str, Any]:
    """Write the corpus as a run would, and return its manifest."""
    archive = corrections.archive
    inputs = [archive.corpus, archive.path, *corrections.paths]
    refuse_overwriting([*inputs, archive.manifest], output.paths())
    if output.path.exists() and not _is_earlier_try(output, inputs):
        raise CodecError(
            f"{output.path} exists, and may hold work that these corrections lack. Name a new file "
            "as the last argument, or delete that one."
        )
    names = list(map(str, corrections.paths))
    settings: dict[str, Any] = archive.settings | output.settings() | {"corrections": names}
    settings["spread"] = spread
    if asking := settings.get("translator_config"):  # Release 0.1 wrote it as it was given.
        settings["translator_config"] = credentials.without_secrets(asking)
    plan = {
        "format_version": FORMAT_VERSION,
        "versions": {"spacy-codec": __version__},
        "settings": settings,
        "checksums": {str(path): digest(path) for path in inputs},
    }
    space = Workspace(output.beside(WORKSPACE))
    with space.locked():
        shards = corrections.shards()
        draft = output.draft(
            _spread(archive, shards) if spread else shards, space.stage(), plan, []
        )
        draft.manifest["audit"] = corrections.audit()
        output.publish(draft)
    return draft.manifest


def _spread(archive: Archive, corrected: Iterator[Shard]) -> Iterator[Shard]:
    """With the unreviewed entities placed as the reviewed ones suggest."""
    shards, changes = list(corrected), 0
    before = (each for shard in archive.shards() for each in shard.projections())
    after = (each for shard in shards for each in shard.projections())
    fixes = Fixes(zip(before, after, strict=True))

    def revised(doc: Doc) -> Doc:
        nonlocal changes
        old = projection_of(doc)
        new = believed(fixes(old), archive.settings.get("min_score") or 0, "keep")
        changes += len({x.mention for x in old.placed} - {x.mention for x in new.placed})
        return doc if new == old else relabelled(doc, new)

    for shard in shards:
        yield Shard.pack(shard.records, map(revised, shard.docs()))._replace(models=shard.models)
    say(f"The {fixes.spans:,} reviewed entities moved or removed {changes:,} of the others.")


def _is_earlier_try(output: Output, inputs: list[Path]) -> bool:
    """Whether it was made from some of the same files, and nobody has changed it since."""
    used = output.earlier().get("checksums", {})
    is_same = bool(used) and set(used) <= set(map(str, inputs))
    return is_same and not Archive(output.path).is_edited


def _outcome(decision: Decision) -> object:
    return decision.verdict == "rejected", {span.mention for span in decision.placed}


def _judged(excerpt: Excerpt, decision: Decision) -> tuple[int, int]:
    """The right and the placed spans. None is right in a rejected sentence."""
    right = set() if decision.verdict == "rejected" else {span.mention for span in decision.placed}
    return sum(span.mention in right for span in excerpt.placed), len(excerpt.placed)
