"""What a run reads: numbered records, joined to their supplied translations if there are any."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..files.privacy import public_name
from ..formats.classes import set_classes
from ..formats.files import lines
from ..pipeline.extensions import projection_of, resupply
from ..pipeline.spans import mentions_of
from ..records.record import UNUSABLE
from ..text.misalignment import MisalignmentDetector
from ..text.tokens import blank
from .bitext import SAMPLE, Bitext
from .shards import saved, saving, sharded
from .store import ProjectionStore


@dataclass
class CorpusStats:
    """What reading the input found: how many good records, and what is wrong with the others."""

    copy: Path  # The good records, in shards. A run reads these, so the input may then change.
    records: int = 0
    skipped: list[dict[str, Any]] = field(default_factory=list)
    translated: int = 0  # The records that come with a translation.
    labels: set[str] = field(default_factory=set)  # Of their spans.
    has_pos: bool = False
    characters: int = 0

    def docs(self) -> Iterator[Doc]:
        return (doc for shard in saved(self.copy) for doc in shard.docs())


@dataclass(frozen=True)
class Input:
    path: Path
    lang: str
    options: formats.Options = formats.DEFAULTS
    skip_invalid: bool = False
    onto: "Input | None" = None  # The same records in the target language.
    bitext: Bitext | None = None
    check_order: bool = True
    reuse: ProjectionStore | None = (
        None  # An earlier run on them, whose translations and decisions stand.
    )
    asks_again: bool = False  # For that run's failed translations, unless they were reviewed.

    def paths(self) -> dict[str, Path]:
        paths = {"source": self.path} | ({"onto": self.onto.path} if self.onto else {})
        for side in filter(None, (self, self.onto)):
            paths |= {str(file): file for file in formats.companions(side.path, side.options)}
        paths |= {"reuse": self.reuse.path} if self.reuse else {}
        return paths | (self.bitext.paths() if self.bitext else {})

    def settings(self) -> dict[str, Any]:
        onto = self.onto and self.onto.settings()
        return {"lang": self.lang, **asdict(self.options), "onto": onto}

    def survey(self, copy: Path, shard_size: int) -> CorpusStats:
        """Read everything once, so that no fault waits for the small hours."""
        found, slips, sample = CorpusStats(copy), MisalignmentDetector(), []

        def skip(record: int, error: CodecError) -> None:
            if not self.skip_invalid:
                error.add_note("Add --skip-invalid to go on without such records.")
                raise error
            message = str(error)
            for path in self.paths().values():
                message = message.replace(str(path), public_name(path))
            found.skipped.append({"record": record, "error": message})

        def counted() -> Iterator[tuple[int, Doc]]:
            for record, doc in self.records(skip):
                text, translation = doc.text, doc._.translation
                if found.characters < SAMPLE:
                    sample.append(text)
                found.records += 1
                found.characters += len(text)
                found.labels.update(mention.label for mention in mentions_of(doc))
                found.has_pos = found.has_pos or doc.has_annotation("POS")
                found.translated += translation is not None
                if self.onto:
                    slips.add(record, text, translation)
                yield record, doc

        deque(saving(sharded(counted(), shard_size), copy), maxlen=0)
        if not found.records:
            cause = f" The first fault: {found.skipped[0]['error']}" if found.skipped else ""
            raise CodecError(f"{self.path} has no readable records. Check its --format.{cause}")
        if self.onto and self.check_order and (slip := slips.first()):
            raise CodecError(slip.explain(self.path, self.onto.path, "record"))
        if self.bitext:
            self.bitext.check(" ".join(sample), self.check_order)
        return found

    def records(self, skip: Callable[[int, CodecError], None]) -> Iterator[tuple[int, Doc]]:
        """Each good record with its position, from 1. The bad ones are counted too."""
        earlier = self.reuse.records() if self.reuse else iter(())
        for record, entry in enumerate(self._paired(self.onto) if self.onto else self._read(), 1):
            if isinstance(entry, CodecError):
                skip(record, entry)
                continue
            if self.reuse:
                _, old = next(earlier, (None, None))
                found = None if old is None else projection_of(old)
                is_same = found and entry.text == found.source
                texts = (None, found.target, (found.unrevised or found).target) if found else ()
                if not (found and is_same and entry._.translation in texts):
                    raise CodecError(
                        f"{self.path}, record {record}: {self.reuse.corpus} has another text here, "
                        "or none. --reuse needs a run on the same records, with the same --onto."
                    )
                is_reviewed = any(each.review != "unreviewed" for each in found.sentences)
                has_failed = any(flag.reason in UNUSABLE for flag in found.flags)
                if is_reviewed or found.decision_logs or not (has_failed and self.asks_again):
                    resupply(entry, found)
                    if found.classes is not None:
                        set_classes(entry, found.classes)
            yield record, entry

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
        ours, theirs = (sum(1 for _ in side._read()) for side in (self, onto))
        slips = MisalignmentDetector()
        for record, (source, target) in enumerate(zip(self._read(), onto._read(), strict=False), 1):
            if isinstance(source, Doc) and isinstance(target, Doc):
                slips.add(record, source.text, target.text)
        where = f" They part at about record {slip.number:,}." if (slip := slips.first()) else ""
        return CodecError(
            f"{self.path} has {ours:,} records, but {onto.path} has {theirs:,}.{where} "
            "--onto needs the same records in the same order."
        )
