"""What a run leaves: the corpus, the lists beside it, the report and the manifest."""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..files.privacy import ignore, is_in_repository
from ..files.writing import back_up, digest, publish, recorded_checksums, resolve_output
from ..formats.files import create
from .cache import FOLDER
from .card import name_data_files, shareable_models
from .journal import read_json, shareable
from .shards import Shard, saving
from .store import MANIFEST, PROJECTIONS
from .writer import DROPPED, LISTS, SKIPPED, Writer

PARTIAL = "partial"
# What lies beside a corpus and holds texts that the corpus itself does not.
_WITH_TEXTS = [f"{FOLDER}/", f"*.{PARTIAL}/", *(f"*.{name}" for name in (PROJECTIONS, *LISTS))]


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
    is_evaluation: bool = False  # Then by default it keeps every record.
    marked: bool = False  # Whether each record gets a field that lists its failures.
    private: Path | None = None  # The folder for its side files, if they may not lie beside it.

    def beside(self, suffix: str) -> Path:
        return (self.private or self.path.parent) / f"{self.path.name}.{suffix}"

    def paths(self) -> list[Path]:
        """All that a run may write or remove."""
        beside = map(self.beside, (MANIFEST, *LISTS, PROJECTIONS, PARTIAL))
        return [self.path, *beside, *([self.report.path] if self.report else [])]

    def settings(self) -> dict[str, Any]:
        report = self.report and str(self.report.path)
        chosen = {"incomplete": self.incomplete, "sharded": self.sharded, "report": report}
        if self.report and self.report.guidelines:
            chosen["guidelines"] = self.report.guidelines
        return {"output": asdict(self.options), **chosen, "flagged": self.flagged}

    def checked(self) -> "Output":
        """This output with its format filled in, if it can be written without harm."""
        path, report = resolve_output(self.path), self.report and resolve_output(self.report.path)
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

    def with_defaults(self, example: Doc, is_own_text: bool = False) -> "Output":
        """With the default policies. A user's own text is not cut if it can be marked instead."""
        if self.is_evaluation:
            incomplete = flagged = "mark" if self.options.format == "spacy" else "keep"
        elif self.options.format == "spacy":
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

    def dry_run(self, docs: Iterable[Doc], stage: Path) -> None:
        """Fail now if the writer cannot take such records, or the report has nowhere to go."""
        logging.disable(logging.WARNING)  # The real writing will give any warning.
        try:
            writable = (doc for doc in docs if formats.can_write(doc, self.options))
            formats.write(writable, stage / self.path.name, self.options)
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
        shards = (x._replace(models=x.models and shareable_models(x.models)) for x in shards)
        shards = saving(shards, stage / PROJECTIONS)
        page, name = self.report, self.path.name
        report = page and page.view(name, guidelines=page.guidelines, corpus=name)
        with ExitStack() as stack:
            lists = {name: stack.enter_context(create(stage / name)) for name in LISTS}
            policies = str(self.incomplete), str(self.flagged)
            delivery = Writer(self.path, self.options, *policies, lists, report, self.marked)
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
            **shareable(plan),
            "fingerprint": _fingerprint(plan),
            "models": delivery.models(),
            "counts": {**delivery.counts(), "skipped": len(skipped)},
            "marked": self.marked,
            "audit": None,
            "written": {path.name: digest(file) for path, file in staged.items()},
        }
        return Staged(manifest, staged | {self.beside(MANIFEST): stage / MANIFEST})

    def publish(self, draft: Staged) -> None:
        """Move it into place. Whatever is there and is not our own earlier work is kept."""
        self.make_way(draft)
        self.move_in(draft)

    def make_way(self, draft: Staged) -> None:
        """Write the manifest, and move aside any file that is not our own earlier work."""
        manifest, kind = self.beside(MANIFEST), _kind(draft.manifest)
        draft.files[manifest].write_text(json.dumps(draft.manifest, indent=2) + "\n", "utf-8")
        folder = self.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        # The folder of a Parquet file opens as a dataset, and the hub's uploads follow git's rules.
        if not self.private and (self.path.suffix == ".parquet" or is_in_repository(folder)):
            ignore(folder, _WITH_TEXTS)
        # A corpus that came from another machine or release is known by its manifest alone.
        earlier = read_json(manifest)
        vouched = earlier.get("written", {}) if _kind(earlier) == kind else {}
        if vouched and not recorded_checksums(manifest, kind):
            vouched[manifest.name] = digest(manifest)
        for path, own in self._kinds(draft).items():
            back_up(path, own, [vouched.get(path.name), draft.manifest["written"].get(path.name)])

    def withdraw(self, draft: Staged) -> None:
        """Take the earlier corpus away, after `make_way`. It is deleted with the stage."""
        if self.path.exists():
            self.path.rename(draft.files[self.path].with_name(f"{self.path.name}.withdrawn"))

    def move_in(self, draft: Staged) -> None:
        kinds = self._kinds(draft)
        # The manifest goes first and comes last, so it never describes another run's files.
        for path in map(self.beside, (MANIFEST, *LISTS)):
            path.unlink(missing_ok=True)
        for path, staged in draft.files.items():
            publish(staged, path, kinds[path])
        if self.path.suffix == ".parquet" and not self.private:
            name_data_files(self.path.parent)

    def discard(self) -> None:
        """Remove the one part of a draft that is not in the stage."""
        if self.report:
            _draft(self.report.path).unlink(missing_ok=True)

    def _kinds(self, draft: Staged) -> dict[Path, str]:
        kinds = dict.fromkeys(self.paths(), _kind(draft.manifest))
        del kinds[self.beside(PARTIAL)]
        return kinds | ({self.report.path: "report"} if self.report else {})

    def _checksums(self) -> dict[str, str]:
        written = set(self.paths()) - {self.beside(MANIFEST), self.beside(PARTIAL)}
        return {path.name: digest(path) for path in written if path.exists()}


class Group:
    """Outputs that are published together or not at all: a dataset's splits in one language."""

    def __init__(self, name: Path, home: Path) -> None:
        self.name, self.home = name, home  # The translation cache lies in `home`.

    @contextmanager
    def describing(self, manifests: Sequence[dict[str, Any]]) -> Iterator[None]:
        """Draft the files that describe these members, and put them in place after the block."""
        yield


def _kind(manifest: dict[str, Any]) -> str:
    return "corrected corpus" if "corrections" in manifest.get("settings", {}) else "corpus"


def _fingerprint(plan: dict[str, Any]) -> str:
    """Of what was asked for, whichever versions began it."""
    asked = {key: value for key, value in shareable(plan).items() if key != "begun_with"}
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.{PARTIAL}")


def _holds_only_shards(path: Path) -> bool:
    return path.is_dir() and all(re.fullmatch(r"\d{6,}\.spacy", p.name) for p in path.iterdir())
