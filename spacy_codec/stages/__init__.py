"""The two stages that every record goes through.

`translate` turns a `Record` into a `TranslatedRecord`, with a `SentencePair` for each sentence.
`project` finds the spans in those pairs, which gives a `Projection`.
"""

from typing import Any

from ..align.lexicon import Lexicon
from ..projection import weights as stored_weights
from ..projection.baselines.align import Align
from ..projection.baselines.markers import Markers
from ..projection.baselines.match import Match
from ..projection.baselines.paper import Paper
from ..projection.baselines.prompt import Prompt
from ..projection.lattice import Lattice
from ..projection.method import Method
from ..settings import Settings
from ..translate import Translate, copied
from .projection import align_words, project
from .translation import bitext, sentences_of, translate

__all__ = ["align_words", "bitext", "make_method", "project", "sentences_of", "translate"]

METHODS: dict[str, type[Method]] = {
    "lattice": Lattice,
    **dict.fromkeys(("paper", "exact", "beam"), Paper),
    "markers": Markers,
    "align": Align,
    "match": Match,
    "prompt": Prompt,
}


def make_method(
    settings: Settings,
    translate: Translate = copied,
    weights: dict[str, Any] | None = None,
    lexicon: Lexicon | None = None,
) -> Method:
    """Return the projection method that the settings name."""
    if (kind := METHODS[settings.method]) is not Lattice:
        return kind(settings, translate)
    return Lattice(settings, None if weights is None else stored_weights.load(weights), lexicon)
