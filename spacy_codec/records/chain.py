"""Two projections, into a pivot language and out of it, told as one."""

from collections import defaultdict, deque
from dataclasses import replace

from .record import CharSpan, Flag, ProjectedSpan, Projection, Range, Sentence, SourceSpan


def compose(first: Projection, second: Projection) -> Projection:
    """From the source of `first` to the target of `second`. A span scores as its weaker step."""
    steps: dict[CharSpan, deque[ProjectedSpan]] = defaultdict(deque)
    for step in first.placed:
        steps[step.mention].append(step)

    def earlier(span: SourceSpan) -> ProjectedSpan:
        mention = CharSpan(span.start, span.end, span.label, span.group, span.id, span.kb_id)
        return steps[mention].popleft()

    def carried(start: int, end: int) -> Range:
        """A range of pivot sentences, in the final text."""
        found = [target for (a, b), target, _ in second.sentences if a < end and start < b]
        return (found[0][0], found[-1][1]) if found else (0, 0)

    placed = []
    for span in second.placed:
        step = earlier(span.source)
        placed.append(replace(span, source=step.source, score=min(step.score, span.score)))
    dropped = [replace(d, sentence=carried(*d.sentence), runners_up=()) for d in first.dropped]
    dropped += [replace(d, source=earlier(d.source).source) for d in second.dropped]
    origins = defaultdict(list)  # By where a pivot token starts.
    for link in first.word_links:
        origins[link.start].append(link.source)
    word_links = {
        link._replace(source=origin)
        for link in second.word_links
        for origin in origins[first.tokens[link.source][0]]
    }
    outward = (Flag(*carried(start, end), reason) for start, end, reason in first.flags)
    return replace(
        second,
        source_lang=first.source_lang,
        source=first.source,
        is_tagged=first.is_tagged,
        unannotated=first.unannotated,
        sentences=tuple(Sentence(each.source, carried(*each.target)) for each in first.sentences),
        relations=first.relations,
        source_tokens=first.source_tokens,
        word_links=tuple(sorted(word_links)),
        notes=first.notes,
        models=(*first.models, *(x for x in second.models if x not in first.models)),
        left_behind=first.left_behind,
        placed=tuple(placed),
        dropped=tuple(dropped),
        flags=(*second.flags, *(flag for flag in outward if flag not in second.flags)),
    )
