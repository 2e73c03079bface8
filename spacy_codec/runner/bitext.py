"""Two line-parallel files with no labels, to learn a lexicon from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from .. import formats
from ..errors import CodecError
from ..formats import files
from ..text.misalignment import MisalignmentDetector

SAMPLE = 20_000  # Characters of the input, which show which of the files is in its language.
CORPORA = (".jsonl", ".json", ".conll", ".spacy")  # Files whose records stand for lines.


@dataclass(frozen=True)
class Bitext:
    source: Path
    target: Path

    def paths(self) -> dict[str, Path]:
        return {"bitext_source": self.source, "bitext_target": self.target}

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for source, target in zip_longest(_texts(self.source), _texts(self.target)):
            if (source is None and target.strip()) or (target is None and source.strip()):
                ours, theirs = (sum(1 for _ in _texts(path)) for path in (self.source, self.target))
                raise CodecError(
                    f"{self.source} has {ours:,} lines, but {self.target} has {theirs:,}. "
                    "Each line of one must translate the same line of the other."
                )
            yield source or "", target or ""

    def check(self, sample: str = "", order: bool = True) -> None:
        """Refuse files that are empty, out of step, or the wrong way round for this `sample`."""
        slips, useful = MisalignmentDetector(), False
        try:
            for number, (source, target) in enumerate(self, 1):
                useful = useful or bool(source.strip() and target.strip() and source != target)
                if order:
                    slips.add(number, source, target)
        finally:  # A slip says more than that the files differ in length.
            if slip := slips.first():
                raise CodecError(slip.explain(self.source, self.target, "line"))
        if not useful:
            raise CodecError(
                f"{self.source} and {self.target} hold no line with its translation. Name others."
            )
        ours, theirs = (_known(sample, path) for path in (self.source, self.target))
        if theirs > 3 * ours + 10:
            raise CodecError(
                f"{self.target} is in the input's language, and {self.source} is not. "
                "Give --bitext its two files the other way round."
            )


def _texts(path: Path) -> Iterator[str]:
    if path.suffix.lower() in CORPORA:
        yield from (doc.text for doc in formats.read(path, "xx"))
        return
    try:
        yield from (line for _, line in files.lines(path, formats.DEFAULTS))
    except (CodecError, OSError) as error:
        raise files.located(error, path) from None


def _known(sample: str, path: Path) -> int:
    """How many of the sample's words the file's first lines have too."""
    words = Counter(word for line in islice(_texts(path), 1000) for word in line.lower().split())
    return sum(word in words for word in sample.lower().split())
