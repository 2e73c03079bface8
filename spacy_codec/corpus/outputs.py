"""What a run leaves: the corpus, the lists beside it, the report and the manifest."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TextIO

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..pipeline.extensions import get_projection
from ..report import Report
from ..report.tally import Tally
from . import incomplete
from .shards import Shard
from .workspace import digest, publish, read_json

MANIFEST, DROPPED, SKIPPED = "manifest.json", "dropped.jsonl", "skipped.jsonl"
WORKSPACE = "partial"


@dataclass(frozen=True)
class Output:
    path: Path
    options: formats.Options = formats.Options()  # noqa: RUF009
    incomplete: str | None = None  # "mark", "drop" or "keep"; by default, what the format can do.
    sharded: bool = False  # Make `path` a folder with a `.spacy` file for each shard.
    report: Path | None = None

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    def paths(self) -> list[Path]:
        """All that a run may write or remove."""
        beside = map(self.beside, (MANIFEST, DROPPED, SKIPPED, WORKSPACE))
        return [self.path, *beside, *([self.report] if self.report else [])]

    def settings(self) -> dict[str, Any]:
        report = self.report and str(self.report)
        chosen = {"incomplete": self.incomplete, "sharded": self.sharded, "report": report}
        return {"output": asdict(self.options), **chosen}

    def checked(self) -> "Output":
        """This output with its defaults filled in, if it can be written without harm."""
        path, report = _followed(self.path), self.report and _followed(self.report)
        if self.sharded and path.exists() and not _holds_only_shards(path):
            raise CodecError(
                f"{path} is not a folder of shards, so it is not replaced. Name a new folder."
            )
        for file in filter(None, (None if self.sharded else path, report)):
            if file.exists() and not file.is_file():
                raise CodecError(
                    f"{file} is not a regular file. Name a file, or add --sharded to write the "
                    "corpus as a folder of .spacy files."
                )
        options = self.options
        if self.sharded and not options.format:
            options = replace(options, format="spacy")
        name = formats.guess(path, options, writing=True)
        if name != "spacy" and self.sharded:
            raise CodecError("--sharded writes .spacy files. Leave out --output-format.")
        if name != "spacy" and self.incomplete == "mark":
            raise CodecError(
                f"{path}: Only .spacy output can mark tokens as unannotated. "
                "Write that, or use --incomplete drop or keep."
            )
        policy = self.incomplete or ("mark" if name == "spacy" else "keep")
        return Output(path, replace(options, format=name), policy, self.sharded, report)

    def rehearse(self, doc: Doc, stage: Path) -> None:
        """Fail now if the writer cannot take such records, or the report has nowhere to go."""
        logging.disable(logging.WARNING)  # The real writing will give any warning.
        try:
            formats.write([doc], stage / self.path.name, self.options)
        finally:
            logging.disable(logging.NOTSET)
        if self.report:
            self.report.parent.mkdir(parents=True, exist_ok=True)
            _draft(self.report).touch()
            _draft(self.report).unlink()

    def finished(self, plan: dict[str, Any]) -> dict[str, Any] | None:
        """The manifest, if a run with this plan has written the files and they are untouched."""
        manifest = read_json(self.beside(MANIFEST))
        same = manifest.get("fingerprint") == _fingerprint(plan)
        return manifest if same and manifest.get("written") == self._checksums() else None

    def write(
        self, shards: Iterable[Shard], stage: Path, plan: dict[str, Any], skipped: list[dict]
    ) -> dict[str, Any]:
        """Write everything under `stage`, then move it into place. Returns the manifest."""
        corpus = stage / "corpus" / self.path.name
        corpus.parent.mkdir()
        with (stage / DROPPED).open("w", encoding="utf-8") as dropped:
            review = _Review(self, dropped)
            if self.sharded:
                corpus.mkdir()
                for index, shard in enumerate(shards):
                    formats.write(review(shard), corpus / f"{index:06}.spacy", self.options)
            else:
                formats.write((d for shard in shards for d in review(shard)), corpus, self.options)
        moves = {corpus: self.path, stage / DROPPED: self.beside(DROPPED)}
        if skipped:
            (stage / SKIPPED).write_text("".join(map(_line, skipped)), encoding="utf-8")
            moves[stage / SKIPPED] = self.beside(SKIPPED)
        if self.report and review.report:
            review.report.write(_draft(self.report))
            moves[_draft(self.report)] = self.report
        manifest = {
            **plan,
            "fingerprint": _fingerprint(plan),
            "models": {key: _merged(values) for key, values in review.models.items()},
            "counts": {**review.counts, "skipped": len(skipped), **review.tally.to_dict()},
            "written": {path.name: digest(staged) for staged, path in moves.items()},
        }
        (stage / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        # The manifest goes first and comes last, so it never describes another run's files.
        for suffix in (MANIFEST, SKIPPED):
            self.beside(suffix).unlink(missing_ok=True)
        for staged, path in (moves | {stage / MANIFEST: self.beside(MANIFEST)}).items():
            publish(staged, path)
        return manifest

    def _checksums(self) -> dict[str, str]:
        written = set(self.paths()) - {self.beside(MANIFEST), self.beside(WORKSPACE)}
        return {path.name: digest(path) for path in written if path.exists()}


class _Review:
    """Passes Docs to the writer: counted, their losses listed, and `--incomplete` applied."""

    def __init__(self, output: Output, dropped: TextIO) -> None:
        self.policy = output.incomplete
        self.dropped = dropped
        self.report = Report(output.path.name) if output.report else None
        self.tally = Tally()
        self.models: dict[str, list[Any]] = {}
        self.counts = Counter(read=0, written=0, incomplete=0)

    def __call__(self, shard: Shard) -> Iterator[Doc]:
        for key, value in (shard.models or {}).items():
            if value not in self.models.setdefault(key, []):
                self.models[key].append(value)
        for record, doc in zip(shard.records, shard.docs(), strict=True):
            kept = self._review(record, doc)
            self.counts.update(read=1, written=int(kept is not None))
            if kept is not None:
                yield kept

    def _review(self, record: int, doc: Doc) -> Doc | None:
        projection = get_projection(doc)
        if projection is None:
            return doc
        if self.report:
            self.report.add(doc, record)
        self.counts["incomplete"] += len(incomplete.sentences(projection))
        kept: Doc | None = doc
        if self.policy == "mark":
            incomplete.mark(doc, projection)
        elif self.policy == "drop":
            kept, projection = incomplete.drop(doc, projection)
        self.tally.add(projection)
        for span in projection["dropped"]:
            described = {key: value for key, value in span.items() if key != "sentence"}
            self.dropped.write(_line({"record": record, **described}))
        return kept


def _merged(values: list[Any]) -> Any:
    """One value for all shards. Workers can differ, and a shard may need no translation engine."""
    values = [value for value in values if value != "none"] or values
    return values[0] if len(values) == 1 else " and ".join(map(str, values))


def _fingerprint(plan: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()


def _line(value: dict[str, Any]) -> str:
    return json.dumps(value, ensure_ascii=False) + "\n"


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.{WORKSPACE}")


def _followed(path: Path) -> Path:
    """Write through a link instead of replacing it, and give `.` a name."""
    return path.resolve() if path.is_symlink() or path.name in ("", "..") else path


def _holds_only_shards(path: Path) -> bool:
    return path.is_dir() and all(re.fullmatch(r"\d{6,}\.spacy", p.name) for p in path.iterdir())
