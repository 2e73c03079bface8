"""Refitting the ranker on labelled translations, or on reviewers' corrections."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from spacy.tokens import Doc
from spacy.util import minibatch

from .. import stages
from ..errors import CodecError
from ..projection import weights
from ..projection.candidates import Candidates
from ..projection.fitting import LabelledSpans, fit
from ..projection.lattice import Lattice
from ..projection.method import Method
from ..records.record import ProjectedSpan, Projection, Range
from ..settings import LatticeConfig
from ..text.texts import Record, SentencePair, Supplied, within
from ..text.tokens import token_ranges
from ..text.words import strip_range
from ..translate import copied
from .docs import record_from_doc
from .spans import mentions_of

MIN_SPANS = 10


class LabelledPair(NamedTuple):
    pair: SentencePair
    answers: list[set[Range]]  # For each span, every target range that would be right.


def refit(method: Method, examples: Iterable[LabelledPair]) -> dict[str, Any]:
    """Return the ranker's weights, fitted to the examples from their present values."""
    if not isinstance(method, Lattice):
        raise CodecError("Only the method 'lattice' has a ranker to calibrate. Use that method.")
    examples = list(examples)
    answers = [right for example in examples for right in example.answers]
    if (usable := sum(map(bool, answers))) < MIN_SPANS:
        raise CodecError(
            f"Only {usable} source spans have a known place, and calibrating needs {MIN_SPANS}. "
            "Label or review more, and check that both sides name their labels alike."
        )
    # The user's conventions may be unlikely under the present weights, so widen the search.
    cascade, candidates = (
        replace(method.cascade, config=LatticeConfig(pool=10, prune=0), size=24),
        [],
    )
    for batch in minibatch(examples, method.settings.batch_size):
        states = cascade([example.pair for example in batch], method.aligners)
        candidates.append(Candidates.join([x.own_shortlist for each in states for x in each.spans]))
    return weights.dump(fit(LabelledSpans.of(Candidates.join(candidates), answers), method.ranker))


def labelled_pairs(
    method: Method, sources: Iterable[Doc], golds: Iterable[Doc]
) -> Iterator[LabelledPair]:
    """Yield training examples from source Docs and their labelled translations.

    A gold span is right for a source span of the same group and label, and of the same id if any.
    """
    settings = method.settings
    for source, gold in zip_longest(sources, golds):
        if source is None or gold is None:
            raise CodecError("The sources and the golds differ in number. Give them in pairs.")
        record, text, mentions = (
            record_from_doc(source, settings.spans),
            gold.text,
            mentions_of(gold),
        )
        if source._.translation != text:  # The right offsets count in the gold's text.
            record = replace(record, supplied=Supplied(text, token_ranges(gold)))
        right: dict[Range, set[Range]] = defaultdict(set)
        for span in (span for span in record.spans if settings.includes_label(span.label)):
            label = settings.renamed(span.label)
            alike = [
                mention
                for mention in mentions
                if (mention.group, mention.label) == (span.group, label)
            ]
            alike = [mention for mention in alike if span.id and mention.id == span.id] or alike
            right[strip_range(record.text, span.start, span.end)] |= {
                strip_range(text, *m[:2]) for m in alike
            }
        yield from _labelled(method, replace(record, fields={}), right)


def reviewed_pairs(method: Method, projections: Iterable[Projection]) -> Iterator[LabelledPair]:
    """Yield training examples from approved sentences. A removed span has no right range."""
    for projection in projections:
        text, right, spans = projection.source, defaultdict(set), []
        approved = [x for x in projection.sentence_views() if x.sentence.is_approved]
        for span in (span for view in approved for span in view.projectable_spans):
            if not span.source.is_added:
                spans.append(span.source)
            if isinstance(span, ProjectedSpan):
                right[strip_range(text, span.source.start, span.source.end)].add(
                    (span.start, span.end)
                )
        if spans:
            starts = [each.source[0] for each in projection.sentences]
            supplied = Supplied(projection.target, sentences=projection.sentences)
            yield from _labelled(method, Record(text, starts, spans, supplied=supplied), right)


def _labelled(
    method: Method, record: Record, right: dict[Range, set[Range]]
) -> Iterator[LabelledPair]:
    [translated] = stages.translate([record], method, copied)
    for ((at, _), target, _), pair in zip(
        translated.projection.sentences, translated.pairs, strict=True
    ):
        if pair.searchable:
            found = (sorted(right[start + at, end + at]) for start, end in pair.spans)
            yield LabelledPair(pair, [set(within(each, *target)) for each in found])
