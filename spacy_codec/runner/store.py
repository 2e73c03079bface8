"""`OUTPUT.projections`: a run's shards, kept so that its corpus can be corrected in any format.

They hold what the corpus may lack: source texts, alternatives, and sentences that were left out.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from pathlib import Path

from spacy.tokens import Doc
from spacy.util import minibatch

from .. import formats
from ..errors import CodecError
from ..files.writing import digest
from ..pipeline.extensions import RESULT, projection_of
from ..settings import Settings
from .manifest import Manifest
from .shards import Result, Shard, read_shards

MANIFEST, PROJECTIONS = "manifest.json", "projections"
PRIVATE, DATA = "private", "data"  # `data` has the splits of a dataset in the hub's layout.


def private_folder(dataset: Path) -> Path:
    """Return the folder beside a dataset that has its splits' side files, so no upload has them."""
    return dataset.parent / f"{dataset.name}.{PRIVATE}"


class ProjectionStore:
    """A corpus's projections: from its side files, or else from its own Docs if it is `.spacy`."""

    def __init__(self, corpus: Path) -> None:
        self.corpus = corpus
        self._real = corpus.resolve()
        folder = self._real.parent
        datasets = [folder, folder.parent] if folder.name == DATA else [folder]
        homes = (folder, *map(private_folder, datasets))
        name = f"{self._real.name}.{MANIFEST}"
        self._home = next((home for home in homes if (home / name).exists()), folder)
        self.manifest_path = self._beside(MANIFEST)
        self.manifest = Manifest.read(self.manifest_path)
        self.settings = self.manifest.settings

    def _beside(self, suffix: str) -> Path:
        return self._home / f"{self._real.name}.{suffix}"

    @cached_property
    def is_edited(self) -> bool:
        """Whether the corpus has changed since it was written."""
        checksum = self.manifest.written.get(self._real.name)
        return checksum is not None and checksum != digest(self.corpus)

    @cached_property
    def path(self) -> Path:
        """The file that the projections are read from."""
        beside = self._beside(PROJECTIONS)
        is_whole = beside.is_file() and self.manifest.written.get(beside.name) == digest(beside)
        return beside if is_whole else self.corpus

    @property
    def policies(self) -> dict[str, str]:
        """The run's policies for incomplete and flagged sentences."""
        return {
            key: self.settings[key] for key in ("incomplete", "flagged") if key in self.settings
        }

    def language(self, options: formats.Options = formats.DEFAULTS) -> str | None:
        """Return the target language, or None if the corpus has no projections."""
        if self.path != self.corpus:
            return next(self.shards()).projections()[0].target_lang
        if not (self.corpus.exists() and formats.guess(self.corpus, options) == "spacy"):
            return None
        first = next(formats.read(self.corpus, "xx"), None)
        return projection_of(first).target_lang if first is not None and _is_target(first) else None

    def check_reuse(self, settings: Settings) -> None:
        """Raise an error unless a run with these settings can reuse this corpus."""
        if not (lang := self.language()):
            raise self._missing()
        if settings.method == "markers":
            raise CodecError("The method 'markers' writes its own translation. Leave out --reuse.")
        if self.is_edited:
            raise CodecError(
                f"{self.corpus} has changed since it was written. Apply the changes with "
                "`spacy-codec correct`, and reuse its output."
            )
        earlier = self.settings | {"target_lang": lang}
        for name in earlier.keys() & ("target_lang", "labels", "rename", "spans"):
            if earlier[name] != getattr(settings, name):
                raise CodecError(
                    f"{self.corpus} was made with {name} {earlier[name]!r}. Give the same again, "
                    "or leave out --reuse."
                )

    def shards(self) -> Iterator[Shard]:
        if self.path != self.corpus:
            yield from read_shards(self.path)
            return
        if not (lang := self.language()):
            raise self._missing()
        numbers = count(1)
        for docs in minibatch(formats.read(self.corpus, lang), 250):
            if not all(map(_is_target, docs)):
                raise self._missing()
            yield Shard(results=[Result.from_doc(next(numbers), doc) for doc in docs])

    def records(self) -> Iterator[tuple[int, Doc]]:
        """Yield each record's number and its target Doc, before any sentence was left out."""
        for shard in self.shards():
            yield from ((result.number, result.to_doc()) for result in shard.results)

    def _missing(self) -> CodecError:
        if not self.corpus.exists():
            return CodecError(f"{self.corpus}: There is no such file. Check the path.")
        return CodecError(
            f"{self.corpus} is not a projected corpus, or has lost its projections. Name the "
            f"output of a run, with its .{PROJECTIONS} and .{MANIFEST} files unchanged beside it."
        )


def _is_target(doc: Doc) -> bool:
    return (doc.user_data.get(RESULT) or {}).get("target") == doc.text
