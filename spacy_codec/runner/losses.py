"""Finding the labels and classes that lose far more than the rest, and so skew a corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from spacy.tokens import Doc

from ..formats.records import record_of
from ..records.record import FILTERED, REMOVED_IN_REVIEW, Projection

LABEL = ""  # In place of a field's name, for the labels of spans.
MAX_CLASSES, MAX_NAME_LENGTH = 1000, 80  # A field with more or longer values holds no class.
# A skewed label or class loses at least this many times the others' share, plus the margin.
RATIO, MARGIN = 2, 0.1
SIGNIFICANCE = 0.05  # For all of a field's values together.


class Losses:
    """Counts the spans of each label and the records of each class, and how many were lost."""

    def __init__(self) -> None:
        self._all: dict[str, Counter[str]] = defaultdict(Counter)  # By field, and then by value.
        self._lost: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, doc: Doc, projection: Projection, is_written: bool) -> None:
        """Count a record. `projection` is what remains of it once sentences are left out."""
        lost = [
            x.label for x in projection.dropped if x.reason not in (FILTERED, REMOVED_IN_REVIEW)
        ]
        self._all[LABEL].update(lost + [span.label for span in projection.placed])
        self._lost[LABEL].update(lost)
        # Only a record with spans can lose one, which may leave too many without any.
        kind = "with spans" if lost or projection.placed else "without spans"
        for field, name in [("the kind of record", kind), *_classes(doc)]:
            if len(self._all[field]) <= MAX_CLASSES:
                self._all[field][name] += 1
                self._lost[field][name] += not is_written

    def skewed(self) -> list[dict[str, Any]]:
        """Return each label or class that lost far more than the rest, and not by chance."""
        found = []
        for field, counts in self._all.items():
            total, all_lost = counts.total(), self._lost[field].total()
            for name, count in counts.items() if 1 < len(counts) <= MAX_CLASSES else ():
                lost = self._lost[field][name]
                others = (all_lost - lost) / (total - count)
                is_far_more = lost / count >= RATIO * others + MARGIN
                if is_far_more and _p_value(lost, count, all_lost, total) < SIGNIFICANCE / len(
                    counts
                ):
                    own = {"field": field or None, "name": name, "lost": lost, "of": count}
                    found.append(own | {"others": round(others, 3)})
        return sorted(found, key=lambda entry: -entry["lost"])


def _classes(doc: Doc) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each field that may hold the record's class."""
    if doc.cats and max(doc.cats.values()) > 0:
        yield "class", max(doc.cats, key=doc.cats.__getitem__)
    record = record_of(doc)
    class_names = record.get("jsonl", {}).get("classes", {})
    for field, value in record.get("meta", {}).items():
        names = class_names.get(field)
        if isinstance(names, list | tuple) and value in range(len(names)):
            value = names[int(value)]
        if field and isinstance(value, str | int) and len(str(value)) <= MAX_NAME_LENGTH:
            yield field, str(value)


def _p_value(lost: int, count: int, all_lost: int, total: int) -> float:
    """Return the p-value of Fisher's exact test, one-sided."""
    from scipy.stats import hypergeom  # Slow to import, and seldom needed.

    return float(hypergeom.sf(lost - 1, total, all_lost, count))
