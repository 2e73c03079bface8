"""Finding sentence pairs that do not translate each other.

Weak word alignment alone shows nothing, because an aligner that does not know the language aligns
every pair weakly. So a pair counts as non-parallel only if an aligner that aligns the other pairs
of its batch well aligns this one far worse. The check does not look at a pair's spans.

The constants were chosen on the tuning sets of `project/benchmarks/parallel.py`.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from .. import languages
from ..records.record import Range
from ..settings import LABSE
from ..text.texts import SentencePair
from ..text.words import dictionary_words
from . import Aligner, Links

REFERENCE_PAIRS = 32  # The most pairs that are aligned to see how well an aligner usually does.
REFERENCE_STEP = 5  # So many of them are aligned at a time.
STRENGTH_RANGE = (0.0, 2.0)  # No aligner's strength lies outside it.
# A few reference pairs may be easy by chance, so this, divided by their number, is subtracted.
SMALL_SAMPLE_PENALTY = 0.8
SHARE, MARGIN = 0.8, 0.15  # The threshold is this share of the usual strength, less this margin.
SHORT = 5  # Short sentences vary more. For one of so many words, the threshold is halved.
# The usual strength that LaBSE is trusted to reach, with no reference pairs, in those of the
# languages on its model card that have enough text on the web for py3langid to know them too.
# Yoruba is left out, as it was measured lower.
LABSE_STRENGTH = 0.5
LABSE_LANGUAGES = frozenset(
    """af am ar as az be bg bn bs ca cs cy da de el en eo es et eu fa fi fil fr fy ga gd gl gu ha he
    hi hr ht hu hy id ig is it ja jv ka kk km kn ko ku ky la lb lo lt lv mg mk ml mn mr ms mt my nb
    ne nl no or pa pl pt ro ru rw si sk sl sn so sq sr st sv sw ta te tg th tk tl tr tt ug uk ur uz
    vi xh zh zu""".split()  # noqa: SIM905
)


def strength_of(encoder: str, lang_pair: Sequence[str]) -> float:
    """Return the alignment strength that an encoder is known to reach in two languages, or 0."""
    is_known = encoder == LABSE and set(map(languages.specific, lang_pair)) <= LABSE_LANGUAGES
    return LABSE_STRENGTH if is_known else 0.0


def non_parallel(
    suspects: Sequence[SentencePair],
    batch: Sequence[SentencePair],
    aligner: Aligner,
    known_strength: float = 0.0,
) -> list[bool]:
    """Return, for each of the suspects, whether the aligner shows it to be no translation.

    batch: All the pairs, from which the reference pairs are drawn.
    known_strength: A strength that the aligner is known to reach on most pairs of these languages.
    """
    if not suspects:
        return []
    count = min(REFERENCE_PAIRS, len(batch))
    reference = [batch[n * len(batch) // count] for n in range(count)]
    reference.sort(key=lambda pair: len(pair.source) + len(pair.target))
    measured = [
        (pair, _strength(pair, links), _reliability(pair, links))
        for pair, links in zip(suspects, aligner.links(suspects), strict=True)
    ]

    def verdicts(strengths: list[float]) -> list[bool]:
        """Judge the suspects, given the strength of each reference pair."""
        found = []
        for pair, strength, reliability in measured:
            others = list(compress(strengths, (other is not pair for other in reference)))
            found.append(strength < _threshold(others, known_strength) * reliability)
        return found

    # Aligning is costly, so it stops once the remaining, longer pairs cannot change a verdict.
    strengths: list[float] = []
    while True:
        remaining = count - len(strengths)
        if_weak, if_strong = (verdicts(strengths + [bound] * remaining) for bound in STRENGTH_RANGE)
        if if_weak == if_strong:
            return if_weak
        pairs = reference[len(strengths) :][:REFERENCE_STEP]
        strengths += map(_strength, pairs, aligner.links(pairs))


def _threshold(strengths: Sequence[float], known_strength: float) -> float:
    """Return the least strength of a long translation, given those of the reference pairs."""
    usual = 0.0
    if strengths:  # The lower quartile, so that an aligner must do well on most pairs.
        usual = float(np.quantile(strengths, 0.25)) - SMALL_SAMPLE_PENALTY / len(strengths)
    return SHARE * max(usual, known_strength) - MARGIN


def _strength(pair: SentencePair, links: Links) -> float:
    """Return the mean weight of a letter's links, over both directions. It is about 1 at best."""
    if not links.weights:
        return 0.0
    forward, back = links.weights.values()
    of_target = _letter_shares(pair.target, links.target) @ forward.sum(1)
    of_source = _letter_shares(pair.source, links.source) @ back.sum(0)
    return float(of_target + of_source) / 2


def _reliability(pair: SentencePair, links: Links) -> float:
    """Return how much a lack of links says about this pair, from 0 to 1.

    It says little if the pair is short, or if a lexicon has not met the words before.
    """
    if not links.weights:
        return 0.0
    words = min(
        np.count_nonzero(_letter_shares(text, dictionary_words(text)))
        for text in (pair.source, pair.target)
    )
    known_share = 1.0
    if links.common is not None:
        known_share = float(_letter_shares(pair.target, links.target) @ (links.common > 0))
    return words / (words + SHORT) * known_share**2


def _letter_shares(text: str, ranges: Sequence[Range]) -> np.ndarray:
    """Return each range's share of the letters and digits in all of the ranges."""
    counts = np.array([sum(map(str.isalnum, text[start:end])) for start, end in ranges])
    return counts / max(counts.sum(), 1)
