"""The training data of `calibrate`: a corpus's corrections, or source records and their gold."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from .. import formats
from ..errors import CodecError
from ..pipeline.calibration import refit, reviewed_pairs
from ..pipeline.projector import Projector
from ..runner.bitext import Bitext
from ..runner.store import ProjectionStore
from .correcting import Corrections
from .saved import SavedDecisions, is_saved

Fitted = tuple[dict[str, Any], int]  # The ranker's weights, and the number of training records.


def from_corrections(
    projector: Projector,
    corpus: ProjectionStore,
    paths: list[Path],
    options: formats.Options,
    bitext: Bitext | None,
) -> Fitted:
    """Fit the ranker on reviewed sentences, with a lexicon from the whole corpus as in a run."""
    shards = Corrections(corpus, paths, options, accept_unchanged=True).shards()
    projections = (projection for shard in shards for projection in shard.projections())
    reviewed = [p for p in projections if any(s.is_approved for s in p.sentences)]
    settings = replace(projector.settings, labels=None)
    if reviewed:
        settings = replace(settings, source_lang=reviewed[0].source_lang)
    projector = Projector(settings)
    if bitext or ("lexicon" in settings.aligners and not settings.lexicon):
        pairs = (
            projection.texts(sentence)
            for shard in corpus.shards()
            for projection in shard.projections()
            for sentence in projection.sentences
        )
        projector.learn_lexicon(chain(pairs, bitext or ()))
    method = projector.method
    return refit(method, reviewed_pairs(method, reviewed)), len(reviewed)


def from_gold(
    projector: Projector, source: Path, gold: Path, options: formats.Options, bitext: Bitext | None
) -> Fitted:
    """Fit the ranker on source records and their labelled translations."""
    settings = projector.settings
    if is_saved(gold):
        title = SavedDecisions(gold).title
        raise CodecError(
            f"{gold} corrects {title!r:.60}. Name that corpus in place of {source}, "
            "and its language as --to."
        )
    if (corrected := ProjectionStore(gold)).settings.get("corrections"):
        return from_corrections(projector, corrected, [], options, bitext)
    sources = list(formats.read(source, settings.lang_pair[0], options))
    golds = list(formats.read(gold, settings.target_lang, options))
    if len(sources) != len(golds):
        by_id = {_id(doc): doc for doc in sources}
        if len(by_id) < len(sources) or None in by_id or set(map(_id, golds)) - by_id.keys():
            raise CodecError(
                f"{source} has {len(sources):,} records and {gold} has {len(golds):,}. Both need "
                "the same records in the same order, or each record an `id`. For corrections, "
                f"name the projected corpus in place of {source}."
            )
        sources = [by_id[_id(doc)].copy() for doc in golds]
    sources = list(map(formats.pair, sources, golds))
    if bitext or (
        settings.explicit_aligners and "lexicon" in settings.aligners and not settings.lexicon
    ):
        projector.learn_lexicon(chain(sources, bitext or ()))
    return projector.calibrate(sources, golds), len(golds)


def _id(doc: Doc) -> str | None:
    name = formats.record_of(doc).get("meta", {}).get("id")
    return None if name is None else str(name)
