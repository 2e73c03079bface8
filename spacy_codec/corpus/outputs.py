"""What a run leaves: the corpus, the lists beside it, the report and the manifest."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..files.writing import digest, followed, publish, spare, written_as
from ..formats.files import create
from .archive import MANIFEST, PROJECTIONS
from .card import name_data_files
from .delivery import DROPPED, LISTS, SKIPPED, Delivery
from .shards import Shard, saving
from .workspace import read_json

WORKSPACE = "partial"


class Page(NamedTuple):
    path: Path
    view: Callable[..., Any]  # The class `Report`.
    guidelines: str = ""


class Staged(NamedTuple):
    """Written, but not yet in place."""

    manifest: dict[str, Any]
    files: dict[Path, Path]  # By the path that each is meant for.


@dataclass(frozen=True)
class Output:
    path: Path
    options: formats.Options = formats.DEFAULTS
    incomplete: str | None = None  # "mark", "drop" or "keep". `suiting` gives the defaults.
    sharded: bool = False  # Make `path` a folder with a `.spacy` file for each shard.
    report: Page | None = None
    flagged: str | None = None

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(f"{self.path.name}.{suffix}")

    def paths(self) -> list[Path]:
        """All that a run may write or remove."""
        beside = map(self.beside, (MANIFEST, *LISTS, PROJECTIONS, WORKSPACE))
        return [self.path, *beside, *([self.report.path] if self.report else [])]

    def settings(self) -> dict[str, Any]:
        report = self.report and str(self.report.path)
        chosen = {"incomplete": self.incomplete, "sharded": self.sharded, "report": report}
        if self.report and self.report.guidelines:
            chosen["guidelines"] = self.report.guidelines
        return {"output": asdict(self.options), **chosen, "flagged": self.flagged}

    def checked(self) -> "Output":
        """This output with its format filled in, if it can be written without harm."""
        path, report = followed(self.path), self.report and followed(self.report.path)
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
        for flag, chosen in (("incomplete", self.incomplete), ("flagged", self.flagged)):
            if chosen == "mark" and name != "spacy":
                raise CodecError(
                    f"{path}: Only .spacy output can mark tokens as unannotated. "
                    f"Write that, or use --{flag} drop or keep."
                )
        page = self.report._replace(path=report) if self.report and report else None
        return replace(self, path=path, options=replace(options, format=name), report=page)

    def suiting(self, example: Doc, is_own_text: bool = False) -> "Output":
        """With the default policies. A user's own text is not cut if it can be marked instead."""
        if self.options.format == "spacy":
            incomplete, flagged = ("mark", "mark") if is_own_text else ("auto", "drop")
        else:
            incomplete, flagged = (
                "drop" if formats.writes_spans(example, self.options) else "keep",
                "drop",
            )
        return replace(
            self, incomplete=self.incomplete or incomplete, flagged=self.flagged or flagged
        )

    def _is_own_folder(self) -> bool:
        """Whether it is empty, or as a run left it. Someone may have corrected its files."""
        written = self.earlier().get("written", {}).get(self.path.name)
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

    def earlier(self) -> dict[str, Any]:
        """The manifest of what is there now, if anything is."""
        return read_json(self.beside(MANIFEST)) if self.path.exists() else {}

    def finished(self, plan: dict[str, Any]) -> dict[str, Any] | None:
        """The manifest, if a run with this plan has written the files and they are untouched."""
        manifest = self.earlier()
        same = manifest.get("fingerprint") == _fingerprint(plan)
        # Someone who reviews nothing may have deleted the projections.
        optional = {self.beside(PROJECTIONS).name: None}
        written = manifest.get("written", {})
        is_untouched = same and written | optional == self._checksums() | optional
        return manifest if is_untouched else None

    def draft(
        self, shards: Iterable[Shard], stage: Path, plan: dict[str, Any], skipped: list[dict]
    ) -> Staged:
        """Write everything but the manifest under `stage`."""
        corpus = stage / "corpus" / self.path.name
        corpus.parent.mkdir()
        shards = saving(shards, stage / PROJECTIONS)
        page, name = self.report, self.path.name
        report = page and page.view(name, guidelines=page.guidelines, corpus=name)
        with ExitStack() as stack:
            lists = {name: stack.enter_context(create(stage / name)) for name in LISTS}
            delivery = Delivery(
                self.path, self.options, str(self.incomplete), str(self.flagged), lists, report
            )
            for entry in skipped:
                delivery.note(SKIPPED, **entry)
            if self.sharded:
                corpus.mkdir()
                for index, shard in enumerate(shards):
                    formats.write(delivery(shard), corpus / f"{index:06}.spacy", self.options)
            else:
                formats.write(chain.from_iterable(map(delivery, shards)), corpus, self.options)
        filled = (name for name in LISTS if name == DROPPED or (stage / name).stat().st_size)
        staged = {self.path: corpus} | {self.beside(x): stage / x for x in (*filled, PROJECTIONS)}
        if self.report and report:
            staged[self.report.path] = _draft(self.report.path)
            report.write(staged[self.report.path])
        manifest = {
            **plan,
            "fingerprint": _fingerprint(plan),
            "models": delivery.models(),
            "counts": {**delivery.counts(), "skipped": len(skipped)},
            "audit": None,
            "written": {path.name: digest(file) for path, file in staged.items()},
        }
        return Staged(manifest, staged | {self.beside(MANIFEST): stage / MANIFEST})

    def publish(self, draft: Staged) -> None:
        """Move it into place. Whatever is there and is not our own earlier work is kept."""
        manifest, kind = self.beside(MANIFEST), _kind(draft.manifest)
        draft.files[manifest].write_text(json.dumps(draft.manifest, indent=2) + "\n", "utf-8")
        kinds = dict.fromkeys(self.paths(), kind) | (
            {self.report.path: "report"} if self.report else {}
        )
        del kinds[self.beside(WORKSPACE)]
        # A corpus that came from another machine or release is known by its manifest alone.
        earlier = read_json(manifest)
        vouched = earlier.get("written", {}) if _kind(earlier) == kind else {}
        if vouched and not written_as(manifest, kind):
            vouched[manifest.name] = digest(manifest)
        for path, own in kinds.items():
            spare(path, own, [vouched.get(path.name), draft.manifest["written"].get(path.name)])
        # The manifest goes first and comes last, so it never describes another run's files.
        for path in (manifest, *map(self.beside, LISTS)):
            path.unlink(missing_ok=True)
        for path, staged in draft.files.items():
            publish(staged, path, kinds[path])
        if self.path.suffix == ".parquet":
            name_data_files(self.path.parent)

    def _checksums(self) -> dict[str, str]:
        written = set(self.paths()) - {self.beside(MANIFEST), self.beside(WORKSPACE)}
        return {path.name: digest(path) for path in written if path.exists()}


def _kind(manifest: dict[str, Any]) -> str:
    return "corrected corpus" if "corrections" in manifest.get("settings", {}) else "corpus"


def _fingerprint(plan: dict[str, Any]) -> str:
    """Of what was asked for, whichever versions began it."""
    asked = {key: value for key, value in plan.items() if key != "begun_with"}
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.{WORKSPACE}")


def _holds_only_shards(path: Path) -> bool:
    return path.is_dir() and all(re.fullmatch(r"\d{6,}\.spacy", p.name) for p in path.iterdir())
