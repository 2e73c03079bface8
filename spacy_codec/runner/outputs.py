"""What a run writes: the corpus, the lists beside it, the report and the manifest."""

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
from ..text.tokens import bare_vocabs
from .cache import FOLDER
from .card import name_data_files, shareable_models
from .manifest import Manifest
from .shards import Shard, write_shards
from .store import MANIFEST, PROJECTIONS
from .writer import DROPPED, LISTS, SKIPPED, Writer

PARTIAL = "partial"
# What lies beside a corpus and holds texts that the corpus itself does not.
_WITH_TEXTS = [f"{FOLDER}/", f"*.{PARTIAL}/", *(f"*.{name}" for name in (PROJECTIONS, *LISTS))]


class Page(NamedTuple):
    """The review page to write beside a corpus."""

    path: Path
    make: Callable[..., Any]  # The class `Report`, which lies in a higher layer.
    guidelines: str = ""


class Staged(NamedTuple):
    """An output that is written, but not yet in its place."""

    manifest: Manifest
    files: dict[Path, Path]  # Each staged file, by its final path.


@dataclass(frozen=True)
class Output:
    """The corpus that a task writes, with its side files and its policies."""

    path: Path
    options: formats.Options = formats.DEFAULTS
    incomplete: str | None = None  # "mark", "drop" or "keep". See `with_defaults`.
    sharded: bool = False  # Make `path` a folder with a `.spacy` file for each shard.
    report: Page | None = None
    flagged: str | None = None
    is_evaluation: bool = False  # An evaluation split keeps every record by default.
    marked: bool = False  # Whether each record gets a field that lists its failures.
    private: Path | None = None  # The folder for its side files, if they may not lie beside it.

    def beside(self, suffix: str) -> Path:
        """Return the path of a side file."""
        return (self.private or self.path.parent) / f"{self.path.name}.{suffix}"

    def paths(self) -> list[Path]:
        """Return all the paths that a run may write or remove."""
        beside = map(self.beside, (MANIFEST, *LISTS, PROJECTIONS, PARTIAL))
        return [self.path, *beside, *([self.report.path] if self.report else [])]

    def settings(self) -> dict[str, Any]:
        """Return its part of the manifest's `settings`."""
        report = self.report and str(self.report.path)
        chosen = {"incomplete": self.incomplete, "sharded": self.sharded, "report": report}
        if self.report and self.report.guidelines:
            chosen["guidelines"] = self.report.guidelines
        return {"output": asdict(self.options), **chosen, "flagged": self.flagged}

    def checked(self) -> "Output":
        """Return the output with its format filled in, or raise if it cannot be written."""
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
        """Return the output with the default policies that suit its format.

        example: A record, which shows whether the format will hold spans.
        is_own_text: Whether the text is the user's own, which is marked where it can be, not cut.
        """
        if self.is_evaluation:
            incomplete = flagged = "mark" if self.options.format == "spacy" else "keep"
        elif self.options.format == "spacy":
            incomplete, flagged = ("mark", "mark") if is_own_text else ("auto", "drop")
        else:
            incomplete = "drop" if formats.writes_spans(example, self.options) else "keep"
            flagged = "drop"
        return replace(
            self, incomplete=self.incomplete or incomplete, flagged=self.flagged or flagged
        )

    def _is_own_folder(self) -> bool:
        """Return whether the output folder is empty, or unchanged since a run wrote it."""
        written = self.earlier().written.get(self.path.name)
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
            _staged_page(self.report.path).touch()
            _staged_page(self.report.path).unlink()

    def earlier(self) -> Manifest:
        """Return the manifest of the output that is there now. It is empty if there is none."""
        return Manifest.read(self.beside(MANIFEST)) if self.path.exists() else Manifest()

    def finished(self, plan: Manifest) -> Manifest | None:
        """Return the manifest, if a run with this plan wrote the files and they are unchanged."""
        manifest = self.earlier()
        if manifest.fingerprint != plan.digest():
            return None
        # A user who reviews nothing may have deleted the projections.
        optional = {self.beside(PROJECTIONS).name: None}
        return manifest if manifest.written | optional == self._checksums() | optional else None

    @bare_vocabs()
    def stage(
        self, shards: Iterable[Shard], stage: Path, plan: Manifest, skipped: Sequence[dict] = ()
    ) -> Staged:
        """Write the corpus and its side files in the folder `stage`, and make their manifest.

        skipped: The invalid records of the input, for their list.
        """
        page, corpus = self.report, stage / "corpus" / self.path.name
        corpus.parent.mkdir()
        shards = (
            replace(shard, models=shard.models and shareable_models(shard.models))
            for shard in shards
        )
        shards = write_shards(shards, stage / PROJECTIONS)
        report = page and page.make(corpus.name, guidelines=page.guidelines, corpus=corpus.name)
        with ExitStack() as stack:
            lists = {name: stack.enter_context(create(stage / name)) for name in LISTS}
            policies = str(self.incomplete), str(self.flagged)
            writer = Writer(self.path, self.options, *policies, lists, report, self.marked)
            for entry in skipped:
                writer.add_to_list(SKIPPED, **entry)
            if self.sharded:
                corpus.mkdir()
                for index, shard in enumerate(shards):
                    formats.write(writer(shard), corpus / f"{index:06}.spacy", self.options)
            else:
                formats.write(chain.from_iterable(map(writer, shards)), corpus, self.options)
        filled = (name for name in LISTS if name == DROPPED or (stage / name).stat().st_size)
        side_files = {self.beside(name): stage / name for name in (*filled, PROJECTIONS)}
        files = {self.path: corpus} | side_files
        if page and report:
            files[page.path] = _staged_page(page.path)
            report.write(files[page.path], writer.counts)
        manifest = replace(
            plan.shareable(),
            fingerprint=plan.digest(),
            models=writer.models(),
            counts=writer.all_counts() | {"skipped": len(skipped)},
            marked=self.marked,
            written={path.name: digest(file) for path, file in files.items()},
        )
        return Staged(manifest, files | {self.beside(MANIFEST): stage / MANIFEST})

    def publish(self, staged: Staged) -> None:
        """Move the staged files into place. Any file there that a user edited is backed up."""
        self.make_way(staged)
        self.move_in(staged)

    def make_way(self, staged: Staged) -> None:
        """Stage the manifest, and back up each file in the way that is no unedited output."""
        manifest_path, kind = self.beside(MANIFEST), staged.manifest.kind
        staged.files[manifest_path].write_text(staged.manifest.to_json(), "utf-8")
        folder = self.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        # The folder of a Parquet file opens as a dataset, and the hub's uploads follow git's rules.
        if not self.private and (self.path.suffix == ".parquet" or is_in_repository(folder)):
            ignore(folder, _WITH_TEXTS)
        # A corpus that came from another machine or release is known by its manifest alone.
        earlier = Manifest.read(manifest_path)
        known_checksums = dict(earlier.written) if earlier.kind == kind else {}
        if known_checksums and not recorded_checksums(manifest_path, kind):
            known_checksums[manifest_path.name] = digest(manifest_path)
        for path, own_kind in self._kinds(staged).items():
            harmless = [known_checksums.get(path.name), staged.manifest.written.get(path.name)]
            back_up(path, own_kind, harmless)

    def withdraw(self, staged: Staged) -> None:
        """Take the earlier corpus away, after `make_way`. It is deleted with the stage."""
        if self.path.exists():
            self.path.rename(staged.files[self.path].with_name(f"{self.path.name}.withdrawn"))

    def move_in(self, staged: Staged) -> None:
        """Put the staged files in their places, after `make_way`."""
        kinds = self._kinds(staged)
        # The manifest goes first and comes last, so it never describes another run's files.
        for path in map(self.beside, (MANIFEST, *LISTS)):
            path.unlink(missing_ok=True)
        for path, file in staged.files.items():
            publish(file, path, kinds[path])
        if self.path.suffix == ".parquet" and not self.private:
            name_data_files(self.path.parent)

    def discard(self) -> None:
        """Remove the staged review page, which is the one staged file outside the stage."""
        if self.report:
            _staged_page(self.report.path).unlink(missing_ok=True)

    def _kinds(self, staged: Staged) -> dict[Path, str]:
        """Return the kind of each output file, under which the ledger of written files has it."""
        kinds = dict.fromkeys(self.paths(), staged.manifest.kind)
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
    def describing(self, manifests: Sequence[Manifest]) -> Iterator[None]:
        """Stage the files that describe the group, and put them in place after the block."""
        yield


def _staged_page(path: Path) -> Path:
    return path.with_name(f".{path.name}.{PARTIAL}")


def _holds_only_shards(path: Path) -> bool:
    return path.is_dir() and all(re.fullmatch(r"\d{6,}\.spacy", p.name) for p in path.iterdir())
