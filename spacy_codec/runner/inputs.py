"""What a run reads: numbered records, joined to their supplied translations if there are any."""

import pickle
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..files.privacy import public_name
from ..formats.classes import set_classes
from ..formats.files import lines
from ..pipeline import packing
from ..pipeline.extensions import resupply
from ..records.record import UNUSABLE, Projection
from ..text.misalignment import MisalignmentDetector
from ..text.texts import Record
from ..text.tokens import bare_vocabs, blank
from .bitext import SAMPLE, Bitext
from .journal import Database
from .shards import Shard
from .store import ProjectionStore

_FIRST_DOC = "first doc"


@dataclass
class CorpusStats:
    """What reading an input found, with a copy of its valid records."""

    copy: Database  # The records in shards. A run reads only these, so the input may change.
    records: int = 0
    shards: int = 0
    characters: int = 0
    translated: int = 0  # How many of the records come with a translation.
    labels: set[str] = field(default_factory=set)  # The labels of their spans.
    has_pos: bool = False
    skipped: list[dict[str, Any]] = field(default_factory=list)  # Each invalid record's error.

    def add(self, shard: Shard) -> None:
        self.copy.put(str(self.shards), pickle.dumps(shard, pickle.HIGHEST_PROTOCOL))
        self.shards += 1
        for _, record, _ in shard.inputs:
            self.records += 1
            self.characters += len(record.text)
            self.translated += record.supplied is not None
            self.labels.update(span.label for span in record.spans)
            self.has_pos = self.has_pos or bool(record.pos)

    def shard(self, index: int) -> Shard:
        return pickle.loads(self._entry(str(index)))

    def read(self) -> Iterator[Record]:
        return (each.record for index in range(self.shards) for each in self.shard(index).inputs)

    def docs(self) -> Iterator[Doc]:
        """Yield the source Docs, if the input was read `with_docs`."""
        for shard in map(self.shard, range(self.shards)):
            yield from packing.unpack(shard.docbin, shard.lang)

    def first_doc(self) -> Doc:
        """Return a new copy of the first record's Doc, on which to try the output format."""
        return next(packing.unpack(self._entry(_FIRST_DOC), "xx"))

    def _entry(self, key: str) -> bytes:
        if (data := self.copy.get(key)) is None:
            raise OSError(f"The temporary copy of the input, {self.copy.path}, is damaged.")
        return data


@dataclass(frozen=True)
class Input:
    """The file that a task reads, with the files that supply its translations."""

    path: Path
    lang: str
    options: formats.Options = formats.DEFAULTS
    skip_invalid: bool = False
    onto: "Input | None" = None  # The same records in the target language.
    bitext: Bitext | None = None
    check_order: bool = True  # Whether to stop if parallel files are misaligned.
    # An earlier run on the same records, whose translations and review decisions are kept.
    reuse: ProjectionStore | None = None
    retries_failed: bool = False  # Whether to translate again its failed, unreviewed records.

    def paths(self) -> dict[str, Path]:
        """Return all the files that it reads, by their roles."""
        paths = {"source": self.path} | ({"onto": self.onto.path} if self.onto else {})
        for side in filter(None, (self, self.onto)):
            paths |= {str(file): file for file in formats.companions(side.path, side.options)}
        paths |= {"reuse": self.reuse.path} if self.reuse else {}
        return paths | (self.bitext.paths() if self.bitext else {})

    def settings(self) -> dict[str, Any]:
        onto = self.onto and self.onto.settings()
        return {"lang": self.lang, **asdict(self.options), "onto": onto}

    @bare_vocabs()
    def read(
        self,
        copy: Path,
        shard_size: int,
        groups: Collection[str] | None = None,
        with_docs: bool = False,
    ) -> CorpusStats:
        """Read and check all the records before any work starts, and save them in the file `copy`.

        groups: The span groups to read beside the entities. By default, all are read.
        with_docs: Whether to save the Docs too, for a step that needs them.
        """
        corpus, detector, sample = CorpusStats(Database(copy)), MisalignmentDetector(), ""

        def skip(number: int, error: CodecError) -> None:
            if not self.skip_invalid:
                error.add_note("Add --skip-invalid to go on without such records.")
                raise error
            message = str(error)
            for path in self.paths().values():
                message = message.replace(str(path), public_name(path))
            corpus.skipped.append({"record": number, "error": message})

        docs = self._numbered(skip)
        while batch := list(islice(docs, shard_size)):
            if not corpus.shards:
                corpus.copy.put(_FIRST_DOC, packing.pack([batch[0][1]]))
            corpus.add(shard := Shard.from_docs(batch, groups, with_docs))
            batch.clear()  # Docs that are still held would keep their Vocab from being replaced.
            for number, record, _ in shard.inputs:
                if len(sample) < SAMPLE:
                    sample += f" {record.text}"
                if self.onto and self.check_order and record.supplied:
                    detector.add(number, record.text, record.supplied.text)
        if not corpus.records:
            cause = f" The first fault: {corpus.skipped[0]['error']}" if corpus.skipped else ""
            raise CodecError(f"{self.path} has no readable records. Check its --format.{cause}")
        if self.onto and (misalignment := detector.first()):
            raise CodecError(misalignment.explain(self.path, self.onto.path, "record"))
        if self.bitext:
            self.bitext.check(sample, self.check_order)
        return corpus

    def _numbered(self, skip: Callable[[int, CodecError], None]) -> Iterator[tuple[int, Doc]]:
        """Yield each valid record with its position, from 1. The invalid ones count too."""
        shards = self.reuse.shards() if self.reuse else ()
        earlier = (projection for shard in shards for projection in shard.projections())
        for number, entry in enumerate(self._paired(self.onto) if self.onto else self._read(), 1):
            if isinstance(entry, CodecError):
                skip(number, entry)
                continue
            if self.reuse:
                projection = next(earlier, None)
                if not (projection and _is_projection_of(projection, entry)):
                    raise CodecError(
                        f"{self.path}, record {number}: {self.reuse.corpus} has another text here, "
                        "or none. --reuse needs a run on the same records, with the same --onto."
                    )
                self._reuse(entry, projection)
            yield number, entry

    def _reuse(self, doc: Doc, earlier: Projection) -> None:
        """Give a Doc its earlier translation and decisions, unless it is to be translated again."""
        is_reviewed = any(sentence.review != "unreviewed" for sentence in earlier.sentences)
        has_failed = any(flag.reason in UNUSABLE for flag in earlier.flags)
        if is_reviewed or earlier.decision_logs or not (has_failed and self.retries_failed):
            resupply(doc, earlier)
            if earlier.classes is not None:
                set_classes(doc, earlier.classes)

    def _read(self) -> Iterator[Doc | CodecError]:
        return formats.entries(self.path, self.lang, self.options)

    def _paired(self, onto: "Input") -> Iterator[Doc | CodecError]:
        for record, (source, target) in enumerate(zip_longest(self._read(), onto._read()), 1):
            if target is None and record <= onto._lines:  # Its last lines are blank.
                target = Doc(blank(onto.lang).vocab)
            if source is None or target is None:
                raise self._uneven(onto)
            if isinstance(source, CodecError):
                yield source
            elif isinstance(target, CodecError):
                yield target
            else:
                try:
                    yield formats.pair(source, target)
                except CodecError as error:
                    yield CodecError(f"{onto.path}, record {record}: {error}")

    @cached_property
    def _lines(self) -> int:
        is_plain = formats.guess(self.path, self.options) == "text"
        return sum(1 for _ in lines(self.path, self.options)) if is_plain else 0

    def _uneven(self, onto: "Input") -> CodecError:
        """Return the error for two files with different numbers of records."""
        sources, targets = (sum(1 for _ in side._read()) for side in (self, onto))
        detector = MisalignmentDetector()
        for number, (source, target) in enumerate(zip(self._read(), onto._read(), strict=False), 1):
            if isinstance(source, Doc) and isinstance(target, Doc):
                detector.add(number, source.text, target.text)
        first = detector.first()
        where = f" They part at about record {first.number:,}." if first else ""
        return CodecError(
            f"{self.path} has {sources:,} records, but {onto.path} has {targets:,}.{where} "
            "--onto needs the same records in the same order."
        )


def _is_projection_of(projection: Projection, doc: Doc) -> bool:
    """Return whether a projection has the Doc's text, and its translation if it has one."""
    translations = (None, projection.target, (projection.unrevised or projection).target)
    return doc.text == projection.source and doc._.translation in translations
