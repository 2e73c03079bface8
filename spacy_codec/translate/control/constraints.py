"""Writing a constraint into a translation, and reading the spans that constraints have fixed."""

from collections.abc import Iterator, Sequence

from ...records.record import Range
from .. import Constraint, Segment, Translation


def render(source: str, constraint: Constraint, is_initial: bool) -> Segment:
    """Return a constraint's text in the translation: a copy, or the glossary's equivalent.

    A term in lower case follows the source: it is capitalised if it starts the translation, and
    is all in capitals if the source is.
    """
    text, term = source[constraint.start : constraint.end], constraint.term
    if not term:
        return Segment(text, (Constraint(0, len(text)),))
    if term.islower() and source.isupper() and " " in source:
        term = term.upper()
    if is_initial and source[:1].isupper() and term.islower():
        term = term[0].title() + term[1:]
    return Segment(term, (Constraint(0, len(term), text),))


def fixed_spans(
    spans: Sequence[Range], source: Segment, target: Translation
) -> Iterator[tuple[Range, Range]]:
    """Yield each span that is a glossary term or lies in copied text, with its target range."""
    unmatched = list(target.constraints)
    for start, end, term in source.constraints:
        text = source.text[start:end]
        # In the translation, a glossary constraint's `term` is the source's text: see `render`.
        expected = (term.upper(), text) if term else (text.upper(), "")
        for match in unmatched:
            if (target.text[match.start : match.end].upper(), match.term) == expected:
                break
        else:
            continue
        unmatched.remove(match)
        shift = match.start - start
        for span in spans:
            if span == (start, end):
                yield span, (match.start, match.end)
            elif start <= span[0] and span[1] <= end and not term:
                yield span, (span[0] + shift, span[1] + shift)
