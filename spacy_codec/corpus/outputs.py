"""What a run leaves: the corpus, the lists beside it, the report and the manifest."""

import hashlib
import json
import logging
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, combinations, product
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError, say
from ..formats.files import create
from ..formats.table import Holds, candidates
from ..pipeline.docs import treat
from ..pipeline.extensions import projection_of
from ..projection import incomplete
from ..projection.tally import Tally
from .archive import MANIFEST, PROJECTIONS, Archive, archiving
from .shards import Shard
from .workspace import digest, publish, read_json

DROPPED, SKIPPED, FLAGGED = "dropped.jsonl", "skipped.jsonl", "flagged.jsonl"
WORKSPACE = "partial"


class Page(NamedTuple):
    path: Path
    view: Callable[[str], Any]  # From a title, what has `add(doc, record)` and `write(path)`.


@dataclass(frozen=True)
class Output:
    path: Path
    options: formats.Options = formats.DEFAULTS
    incomplete: str | None = None  # "mark", "drop" or "keep"; by default, what the format can do.
    sharded: bool = False  # Make `path` a folder with a `.spacy` file for each shard.
    report: Page | None = None
    flagged: str = "keep"

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    def paths(self) -> list[Path]:
        """All that a run may write or remove."""
        beside = map(self.beside, (MANIFEST, DROPPED, SKIPPED, FLAGGED, PROJECTIONS, WORKSPACE))
        return [self.path, *beside, *([self.report.path] if self.report else [])]

    def settings(self) -> dict[str, Any]:
        report = self.report and str(self.report.path)
        chosen = {"incomplete": self.incomplete, "sharded": self.sharded, "report": report}
        return {"output": asdict(self.options), **chosen, "flagged": self.flagged}

    def checked(self) -> "Output":
        """This output with its defaults filled in, if it can be written without harm."""
        path, report = _followed(self.path), self.report and _followed(self.report.path)
        options = self.options
        if self.sharded and not options.format:
            options = replace(options, format="spacy")
        is_folder = self.sharded or formats.writes_folder(options)
        if self.sharded and path.exists() and not _holds_only_shards(path):
            raise CodecError(
                f"{path} is not a folder of shards, so it is not replaced. Name a new folder."
            )
        if is_folder and not self.sharded and path.exists() and not self._is_own_folder():
            raise CodecError(f"{path} holds other work, so it is not replaced. Name a new folder.")
        for file in filter(None, (None if is_folder else path, report)):
            if file.exists() and not file.is_file():
                raise CodecError(
                    f"{file} is not a regular file. Name a file, or add --sharded to write the "
                    "corpus as a folder of .spacy files."
                )
        name = formats.guess(path, options, writing=True)
        if name != "spacy" and self.sharded:
            raise CodecError("--sharded writes .spacy files. Leave out --output-format.")
        can_mark = candidates(name)[-1].holds >= Holds.GAPS
        for flag, chosen in (("incomplete", self.incomplete), ("flagged", self.flagged)):
            if chosen == "mark" and not can_mark:
                raise CodecError(
                    f"{path}: Only .spacy output can mark tokens as unannotated. "
                    f"Write that, or use --{flag} drop or keep."
                )
        policy = self.incomplete or ("mark" if can_mark else "keep")
        page = self.report._replace(path=report) if self.report and report else None
        return Output(path, replace(options, format=name), policy, self.sharded, page, self.flagged)

    def _is_own_folder(self) -> bool:
        """Whether it is empty, or as a run left it. Someone may have corrected its files."""
        written = read_json(self.beside(MANIFEST)).get("written", {}).get(self.path.name)
        return self.path.is_dir() and (written == digest(self.path) or not any(self.path.iterdir()))

    def rehearse(self, docs: Iterable[Doc], stage: Path) -> None:
        """Fail now if the writer cannot take such records, or the report has nowhere to go."""
        logging.disable(logging.WARNING)  # The real writing will give any warning.
        try:
            formats.write(docs, stage / self.path.name, self.options)
        finally:
            logging.disable(logging.NOTSET)
        if self.report:
            self.report.path.parent.mkdir(parents=True, exist_ok=True)
            _draft(self.report.path).touch()
            _draft(self.report.path).unlink()

    def finished(self, plan: dict[str, Any]) -> dict[str, Any] | None:
        """The manifest, if a run with this plan has written the files and they are untouched."""
        manifest = read_json(self.beside(MANIFEST))
        same = manifest.get("fingerprint") == _fingerprint(plan)
        # Someone who reviews nothing may have deleted the projections.
        spare = {self.beside(PROJECTIONS).name: None}
        is_untouched = same and manifest.get("written", {}) | spare == self._checksums() | spare
        return manifest if is_untouched else None

    def spare_edits(self) -> None:
        """Keep a copy of the corpus if it was changed since a run wrote it, perhaps by hand."""
        if self.path.is_file() and Archive(self.path).is_edited:
            copy = shutil.copy2(self.path, self.beside(f"edited-{digest(self.path)[:8]}"))
            say(f"Warning: {self.path} had changed since it was written. It is kept as {copy}.")

    def write(
        self,
        shards: Iterable[Shard],
        stage: Path,
        plan: dict[str, Any],
        skipped: list[dict],
        audit: Callable[[], dict[str, Any] | None] = lambda: None,
    ) -> dict[str, Any]:
        """Write everything under `stage`, then move it into place. Returns the manifest."""
        corpus = stage / "corpus" / self.path.name
        corpus.parent.mkdir()
        shards = archiving(shards, stage / PROJECTIONS)
        with create(stage / DROPPED) as dropped, create(stage / FLAGGED) as flagged:
            delivery = _Delivery(self, dropped, flagged)
            if self.sharded:
                corpus.mkdir()
                for index, shard in enumerate(shards):
                    formats.write(delivery(shard), corpus / f"{index:06}.spacy", self.options)
            else:
                formats.write(chain.from_iterable(map(delivery, shards)), corpus, self.options)
        moves = {corpus: self.path} | {stage / x: self.beside(x) for x in (DROPPED, PROJECTIONS)}
        if delivery.tally.flags:
            moves[stage / FLAGGED] = self.beside(FLAGGED)
        if skipped:
            (stage / SKIPPED).write_text("".join(map(_line, skipped)), encoding="utf-8")
            moves[stage / SKIPPED] = self.beside(SKIPPED)
        if self.report and delivery.report:
            delivery.report.write(_draft(self.report.path))
            moves[_draft(self.report.path)] = self.report.path
        manifest = {
            **plan,
            "fingerprint": _fingerprint(plan),
            "models": {key: _merged(values) for key, values in delivery.models.items()},
            "counts": {**delivery.counts, "skipped": len(skipped), **delivery.tally.to_dict()},
            "audit": audit(),
            "written": {path.name: digest(staged) for staged, path in moves.items()},
        }
        (stage / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        # The manifest goes first and comes last, so it never describes another run's files.
        for suffix in (MANIFEST, SKIPPED, FLAGGED):
            self.beside(suffix).unlink(missing_ok=True)
        for staged, path in (moves | {stage / MANIFEST: self.beside(MANIFEST)}).items():
            publish(staged, path)
        return manifest

    def _checksums(self) -> dict[str, str]:
        written = set(self.paths()) - {self.beside(MANIFEST), self.beside(WORKSPACE)}
        return {path.name: digest(path) for path in written if path.exists()}


class _Delivery:
    """Passes Docs to the writer: counted, their losses listed, and their sentences treated."""

    def __init__(self, output: Output, dropped: TextIO, flagged: TextIO) -> None:
        self.policies = output.incomplete or "keep", output.flagged
        self.dropped, self.flagged = dropped, flagged
        self.report = output.report and output.report.view(output.path.name)
        self.tally = Tally()
        self.models: dict[str, list[Any]] = {}
        self.counts = Counter(read=0, written=0, incomplete=0, flagged=0)

    def __call__(self, shard: Shard) -> Iterator[Doc]:
        for key, value in (shard.models or {}).items():
            if value not in self.models.setdefault(key, []):
                self.models[key].append(value)
        for record, doc in zip(shard.records, shard.docs(), strict=True):
            kept = self._treated(record, doc)
            self.counts.update(read=1, written=len(kept))
            yield from kept

    def _treated(self, record: int, doc: Doc) -> list[Doc]:
        projection = projection_of(doc)
        if self.report:
            self.report.add(doc, record)
        self.counts["incomplete"] += len(incomplete.sentences(projection))
        self.counts["flagged"] += len(incomplete.flagged(projection))
        for start, end, reason in projection.flags:
            text = projection.target[start:end]
            self.flagged.write(_line({"record": record, "reason": reason, "text": text}))
        doc = treat(doc, projection, *self.policies)
        untreated, projection = projection, projection_of(doc)
        self.tally.add(replace(projection, flags=untreated.flags, sentences=untreated.sentences))
        for span in projection.dropped:
            listed = {"record": record, **vars(span.source), "reason": span.reason}
            self.dropped.write(_line(listed))
        return [] if untreated.sentences and not projection.sentences else [doc]


def refuse_overwriting(read: Sequence[Path], written: Sequence[Path]) -> None:
    for source, path in product(read, written):
        if _overlap(source, path):
            raise CodecError(f"Writing {path} would change the input {source}. Write elsewhere.")
    for first, second in combinations(written, 2):
        if _overlap(first, second):
            raise CodecError(f"The outputs {first} and {second} collide. Give each its own name.")


def _overlap(first: Path, second: Path) -> bool:
    first, second = first.resolve(), second.resolve()
    if first.is_relative_to(second) or second.is_relative_to(first):
        return True
    return first.exists() and second.exists() and first.samefile(second)


def _merged(values: list[Any]) -> Any:
    """One value for all shards. Workers can differ, and a shard may need no translation engine."""
    values = [value for value in values if value != "none"] or values
    return values[0] if len(values) == 1 else " and ".join(map(str, values))


def _fingerprint(plan: dict[str, Any]) -> str:
    """Of what was asked for, whichever versions began it."""
    asked = {key: value for key, value in plan.items() if key != "begun_with"}
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _line(value: dict[str, Any]) -> str:
    return json.dumps(value, ensure_ascii=False) + "\n"


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.{WORKSPACE}")


def _followed(path: Path) -> Path:
    """Write through a link instead of replacing it, and give `.` a name."""
    return path.resolve() if path.is_symlink() or path.name in ("", "..") else path


def _holds_only_shards(path: Path) -> bool:
    return path.is_dir() and all(re.fullmatch(r"\d{6,}\.spacy", p.name) for p in path.iterdir())
