"""What a run reads: numbered records, joined to their supplied translations if there are any."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..files.writing import files_under
from ..formats.files import lines
from ..pipeline.extensions import projection_of, resupply
from ..pipeline.spans import marks_of
from ..segment.slips import Slips
from ..segment.tokens import blank
from .archive import Archive
from .bitext import SAMPLE, Bitext


class Survey(NamedTuple):
    """What a first reading found: how many good records, and what is wrong with the others."""

    records: int
    skipped: list[dict[str, Any]]
    translated: int = 0  # The records that come with a translation.
    labels: Collection[str] = ()  # Of their spans.
    characters: int = 0


@dataclass(frozen=True)
class Input:
    path: Path
    lang: str
    options: formats.Options = formats.DEFAULTS
    skip_invalid: bool = False
    onto: "Input | None" = None  # The same records in the target language.
    bitext: Bitext | None = None
    check_order: bool = True
    reuse: Archive | None = None  # An earlier run on them, whose translations and decisions stand.

    def paths(self) -> dict[str, Path]:
        paths = {"source": self.path} | ({"onto": self.onto.path} if self.onto else {})
        for side in filter(None, (self, self.onto)):
            paths |= {str(file): file for file in formats.companions(side.path, side.options)}
        paths |= {"reuse": self.reuse.path} if self.reuse else {}
        return paths | (self.bitext.paths() if self.bitext else {})

    def settings(self) -> dict[str, Any]:
        onto = self.onto and self.onto.settings()
        return {"lang": self.lang, **asdict(self.options), "onto": onto}

    def stamp(self) -> list[tuple[int, int]]:
        """Changes whenever a file does, and is quick enough to ask for at every shard."""
        stats = [file.stat() for path in self.paths().values() for file in files_under(path)]
        return [(stat.st_size, stat.st_mtime_ns) for stat in stats]

    def survey(self) -> Survey:
        """Read everything once, so that no fault waits for the small hours."""
        skipped = []

        def skip(record: int, error: CodecError) -> None:
            if not self.skip_invalid:
                error.add_note("Add --skip-invalid to go on without such records.")
                raise error
            skipped.append({"record": record, "error": str(error)})

        records, translated, characters, slips, sample = 0, 0, 0, Slips(), ""
        labels: set[str] = set()
        for record, doc in self.records(skip):
            records += 1
            characters += len(doc.text)
            labels.update(mark.label for mark in marks_of(doc))
            translated += doc._.translation is not None
            sample += f" {doc.text}" if len(sample) < SAMPLE else ""
            if self.onto:
                slips.add(record, doc.text, doc._.translation)
        if not records:
            cause = f" The first fault: {skipped[0]['error']}" if skipped else ""
            raise CodecError(f"{self.path} has no readable records. Check its --format.{cause}")
        if self.onto and self.check_order and (slip := slips.first()):
            raise CodecError(slip.explain(self.path, self.onto.path, "record"))
        if self.bitext:
            self.bitext.check(sample, self.check_order)
        return Survey(records, skipped, translated, labels, characters)

    def records(
        self, skip: Callable[[int, CodecError], None] = lambda record, error: None
    ) -> Iterator[tuple[int, Doc]]:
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
                if not (found and is_same and entry._.translation in (None, found.target)):
                    raise CodecError(
                        f"{self.path}, record {record}: {self.reuse.corpus} has another text here, "
                        "or none. --reuse needs a run on the same records, with the same --onto."
                    )
                if self.reuse.stands(found):
                    resupply(entry, found)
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
        slips = Slips()
        for record, (source, target) in enumerate(zip(self._read(), onto._read(), strict=False), 1):
            if isinstance(source, Doc) and isinstance(target, Doc):
                slips.add(record, source.text, target.text)
        where = f" They part at about record {slip.number:,}." if (slip := slips.first()) else ""
        return CodecError(
            f"{self.path} has {ours:,} records, but {onto.path} has {theirs:,}.{where} "
            "--onto needs the same records in the same order."
        )
