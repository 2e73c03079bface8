"""Comparing an exported record with the corpus's, which gives a decision on each sentence."""

from collections.abc import Iterator, Mapping

from ..records.record import ENTS, UNTYPED, CharSpan, Projection, Range
from .decisions import DecidedSpan, Decision, RelationEnd
from .remap_offsets import OffsetMap, target_ranges
from .rows import Row
from .text_alignment import non_space_offsets, restore_composition, restore_spacing, split_like


class RecordDiff:
    """Finds an export's changes to the words and spans of a record.

    version: The projection that the tool was given.
    shown: Each sentence that the tool was given, by its index, as a decision that describes it.
    is_flat: Whether the export's format can store only entities.
    has_only_relation_ends: Whether it can store only the two ends of a relation.
    """

    def __init__(
        self,
        version: Projection,
        rows: list[Row],
        shown: Mapping[int, Decision],
        is_flat: bool,
        has_only_relation_ends: bool,
    ) -> None:
        self.version, self.rows, self.shown, self.is_flat = version, rows, shown, is_flat
        self.has_only_relation_ends = has_only_relation_ends
        self._ranges = target_ranges(version)
        # `decisions` fills these two, with ends that all name their sentence.
        self.ends: dict[str, RelationEnd] = {}  # By the id of the export's span.
        self.moved_ends: dict[RelationEnd, RelationEnd] = {}  # Shown spans, in the edited text.

    def decisions(self, text: str, mentions: list[CharSpan] | None) -> dict[int, Decision]:
        """Return a decision for each shown sentence, with its relations and classes unchanged.

        mentions: The export's spans, with offsets that skip white space. None if unannotated.
        """
        text, exported = restore_composition(text, self.version.target, mentions or ())
        texts, decisions = self._sentence_texts(text), {}
        offsets = [at + each for at, words in texts.values() for each in non_space_offsets(words)]
        located = [
            mention._replace(start=offsets[mention.start], end=offsets[mention.end - 1] + 1)
            for mention in (exported if text else ())
        ]
        for index, (at, words) in texts.items():
            row, shown = self.rows[index], self.shown[index]
            if not words:
                decisions[index] = shown.model_copy(update={"verdict": "rejected", "audit": None})
                continue
            relative = (x._replace(start=x.start - at, end=x.end - at) for x in located)
            in_sentence = [mention for mention in relative if 0 <= mention.start < len(words)]
            spans = self._remapped_spans(index, words)
            is_unjudged = mentions is None and row.source_spans and shown.verdict == "unreviewed"
            changes = {
                "verdict": "unreviewed" if is_unjudged else "accepted",
                "text": None if words == row.text else words,
                "spans": tuple(spans if mentions is None else self._spans(row, spans, in_sentence)),
                "audit": None,
            }
            decisions[index] = shown.model_copy(update=changes)
        return decisions

    def _old_text(self, index: int) -> str:
        return self.version.target[slice(*self._ranges[index])]

    def _sentence_texts(self, text: str) -> dict[int, tuple[int, str]]:
        """Return each sentence's new text, after its offset in the record once all are changed."""
        texts, growth = {}, 0
        parts = split_like(text, [self._old_text(index) for index in self.shown])
        for index, part in zip(self.shown, parts, strict=True):
            at, old = self._ranges[index][0], self._old_text(index)
            words = restore_spacing(part, old, {start - at for start, _ in self.version.tokens})
            words = old if words == old.strip() else words
            texts[index] = at + growth, words
            growth += len(words) - len(old)
        return texts

    def _remapped_spans(self, index: int, words: str) -> list[DecidedSpan]:
        """Return the spans that the tool was given, at their offsets in the sentence's new text."""
        old, spans = self._old_text(index), []
        offsets = OffsetMap(old, words)
        for span in self.shown[index].spans:
            found = (span.start, span.end) if old == words else offsets.fuzzy(span.start, span.end)
            if found:
                spans.append(remapped := _at(span, found))
                before, after = (each.as_end.in_sentence(index + 1) for each in (span, remapped))
                self.moved_ends[before] = after
        return spans

    def _spans(
        self, row: Row, shown: list[DecidedSpan], mentions: list[CharSpan]
    ) -> Iterator[DecidedSpan]:
        """Yield each mention as the source span that it most likely is, or else as an added one."""
        source_spans = dict(enumerate(row.source_spans))
        # A flat format says nothing about span groups, so they stay.
        if self.is_flat and not self.has_only_relation_ends:
            yield from (span for span in shown if row.group_of(span) != ENTS)
            source_spans = {n: x for n, x in source_spans.items() if x.source.group == ENTS}
            mentions = [mention for mention in mentions if mention.group == ENTS]
        shown_by_source = {span.source: span for span in shown}
        added = {(span.start, span.end, span.label) for span in shown if span.source is None}
        candidates = [
            (score, number, source)
            for number, mention in enumerate(mentions)
            for source in source_spans
            if mention[:3] not in added
            and (score := _match_score(mention, row, source, shown_by_source.get(source)))
        ]
        sources: dict[int, int] = {}  # By the mention's number.
        for _, number, source in sorted(candidates, key=lambda each: each[0], reverse=True):
            if number not in sources and source not in sources.values():
                sources[number] = source
        if self.has_only_relation_ends:  # The other spans stay, unless an end was moved onto them.
            new_ranges = {x[:2] for x in mentions} - {(x.start, x.end) for x in shown}
            taken = {at for each in new_ranges for at in range(*each)}
            others = (span for span in shown if span.source not in sources.values())
            yield from (span for span in others if taken.isdisjoint(range(span.start, span.end)))
        for number, (start, end, label, group, id, kb_id) in enumerate(mentions):
            if number not in sources:
                span = DecidedSpan(start=start, end=end, label=label, group=group, kb_id=kb_id)
            else:
                source = sources[number]
                if self.has_only_relation_ends and label == UNTYPED:  # The layout has no labels.
                    label = shown_by_source.get(source, source_spans[source]).label
                span = DecidedSpan(start=start, end=end, label=label, source=source)
            self.ends.setdefault(id, span.as_end.in_sentence(row.index + 1))
            yield span


def _at(span: DecidedSpan, offsets: Range) -> DecidedSpan:
    return span.model_copy(update={"start": offsets[0], "end": offsets[1]})


def _match_score(
    mention: CharSpan, row: Row, source: int, shown: DecidedSpan | None
) -> tuple[int, ...] | None:
    """Return how well a mention matches a source span, to sort by, or None if it cannot be it."""
    span, at = row.source_spans[source], row.view.sentence.target[0]
    has_same_id = mention.id == span.source.id and mention.id[:1] not in ("", "#")
    versions = [each for each in (shown, *row.original.spans) if each and each.source == source]
    is_unmoved = any(mention[:2] == (each.start, each.end) for each in versions)
    shared = max(min(mention.end, shown.end) - max(mention.start, shown.start), 0) if shown else 0
    has_same_label = mention.label in (span.label, shown and shown.label)
    is_alternative = any(mention[:2] == (a - at, b - at) for a, b, _ in span.runners_up)
    if has_same_label or is_unmoved or (shared and (has_same_id or mention.label == UNTYPED)):
        return has_same_label, has_same_id, is_unmoved, shared, is_alternative
    return None
