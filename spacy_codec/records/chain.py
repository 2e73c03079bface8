"""Back-translation: composing a projection into a pivot language with the one out of it."""

from collections import defaultdict, deque
from dataclasses import replace

from .record import CharSpan, Flag, ProjectedSpan, Projection, Range, Sentence, SourceSpan


def compose(first: Projection, second: Projection) -> Projection:
    """Return the projection from the source of `first` to the target of `second`.

    A span gets the lower of its two confidences.
    """
    steps: dict[CharSpan, deque[ProjectedSpan]] = defaultdict(deque)
    for step in first.placed:
        steps[step.mention].append(step)

    def first_step(span: SourceSpan) -> ProjectedSpan:
        """Return the span of `first` that became this span of the pivot text."""
        mention = CharSpan(span.start, span.end, span.label, span.group, span.id, span.kb_id)
        return steps[mention].popleft()

    def in_final_text(start: int, end: int) -> Range:
        """Return the range in the final text of the pivot sentences in this range."""
        found = [target for (a, b), target, _ in second.sentences if a < end and start < b]
        return (found[0][0], found[-1][1]) if found else (0, 0)

    placed = []
    for span in second.placed:
        step = first_step(span.source)
        placed.append(replace(span, source=step.source, score=min(step.score, span.score)))
    dropped = [
        replace(d, sentence=in_final_text(*d.sentence), runners_up=()) for d in first.dropped
    ]
    dropped += [replace(d, source=first_step(d.source).source) for d in second.dropped]
    origins = defaultdict(list)  # The source tokens that link to each pivot token, by its offset.
    for link in first.word_links:
        origins[link.start].append(link.source)
    word_links = {
        link._replace(source=origin)
        for link in second.word_links
        for origin in origins[first.tokens[link.source][0]]
    }
    outward = (Flag(*in_final_text(start, end), reason) for start, end, reason in first.flags)
    return replace(
        second,
        source_lang=first.source_lang,
        source=first.source,
        **first.source_annotation(),
        sentences=tuple(
            Sentence(each.source, in_final_text(*each.target)) for each in first.sentences
        ),
        word_links=tuple(sorted(word_links)),
        models=(*first.models, *(x for x in second.models if x not in first.models)),
        placed=tuple(placed),
        dropped=tuple(dropped),
        flags=(*second.flags, *(flag for flag in outward if flag not in second.flags)),
    )
