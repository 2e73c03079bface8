"""Sentences for people to label, written as a run's output is, so that `correct` takes them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
from spacy.tokens import Doc

from .. import formats, progress
from ..errors import CodecError
from ..files.writing import refuse_overwriting
from ..formats import unreviewed
from ..learn.active_learning import most_informative
from ..learn.examples import Example, WordSpan
from ..learn.heads.spans import SpanHead
from ..learn.scoring import chosen_classes
from ..pipeline.extensions import build_target, store
from ..pipeline.prediction import Located, read_doc
from ..pipeline.tagger import TrainedTagger
from ..records.record import (
    ENTS,
    SUGGESTED,
    Alternative,
    ProjectedSpan,
    Projection,
    Sentence,
    SourceSpan,
    UnprojectedSpan,
)
from ..runner.journal import Journal
from ..runner.manifest import Manifest, read_json
from ..runner.outputs import PARTIAL, Output
from ..runner.shards import Result, Shard
from ..text.tokens import blank, token_ranges
from ..text.words import squeezed
from .labelling import language_of, load_model, without_labels
from .tagger import PIPE

MOST_READ = 10_000  # The most records that are considered.
EAGER = 4  # Suggestions are what the tagger finds with the log-odds of `O` lowered by this.


def choose(
    tagger: Path,
    text: Path,
    output: Output,
    count: int,
    done: Sequence[Path],
    options: formats.Options,
) -> int:
    """Write the `count` records of `text` that are most worth labelling, with the tagger's guesses.

    done: Files whose records are labelled already, and so are left out.
    RETURNS: The number of records written.
    """
    meta = read_json(tagger / "meta.json") if tagger.is_dir() else {}
    if "spacy_codec" not in meta:
        raise CodecError(f"{tagger} is no tagger. The first argument is what `train` wrote.")
    if output.path.exists():
        raise CodecError(f"{output.path} exists. Name a new file as the last argument.")
    output = output.checked()
    refuse_overwriting([tagger, text, *done], output.paths())
    nlp = load_model(str(tagger))
    pipe, lang = cast(TrainedTagger, nlp.get_pipe(PIPE)), language_of(nlp, text)
    if not (pipe.schema.spans.layers or pipe.schema.classes.labels):
        raise CodecError(f"{tagger} finds neither spans nor classes, which `choose` goes by.")
    if pipe.schema.spans.layers and not formats.writes_spans(Doc(nlp.vocab), output.options):
        raise CodecError(f"{output.path} could hold no spans. Name a .jsonl or .conll file.")
    known = {squeezed(doc.text) for path in done for doc in formats.read(path, lang)}
    new = (doc for doc in formats.read(text, lang, options) if squeezed(doc.text) not in known)
    distinct = {doc.text: doc for doc in islice(new, MOST_READ) if doc.text.strip()}
    if not (docs := [without_labels(doc, nlp) for doc in distinct.values()]):
        raise CodecError(f"{text} has no new text. Name a file with a sentence a line.")
    located = [read_doc(doc, pipe.schema).located for doc in docs]
    with progress.bar("Reading the text", len(docs), delay=5):
        predicted = pipe.predictor([each.example for each in located])
    chosen = [
        unreviewed.mark(_guessed(docs[n], located[n], predicted[n], pipe.schema.spans, lang))
        for n in most_informative(predicted, pipe.schema, count)
    ]
    output = output.with_defaults(chosen[0], is_own_text=True)
    settings = {"target_lang": lang, **output.settings()}
    shard = Shard(results=[Result.from_doc(number, doc) for number, doc in enumerate(chosen, 1)])
    journal = Journal(output.beside(PARTIAL))
    with journal.locked():
        output.publish(output.stage([shard], journal.stage(), Manifest(settings=settings)))
    return len(chosen)


def _guessed(doc: Doc, located: Located, predicted: Example, head: SpanHead, lang: str) -> Doc:
    """Return a prediction as a projection whose spans have no source, like those a person added."""
    text, spans = doc.text, [*predicted.spans, *_near_misses(predicted, head)]
    whole, placed, suggested = (0, len(text)), [], []
    for index, span in enumerate(spans, -len(spans)):
        source = SourceSpan(span.group, index, "", span.label, "", "", 0, 0)
        place = Alternative(located.starts[span.start], located.ends[span.end - 1], span.score)
        if span in predicted.spans:
            placed.append(ProjectedSpan(source, span.label, *place))
        else:
            suggested.append(UnprojectedSpan(source, span.label, SUGGESTED, whole, (place,)))
    projection = Projection(
        source_lang=lang,
        target_lang=lang,
        source="",
        target=text,
        tokens=tuple(token_ranges(doc)),
        sentences=(Sentence((0, 0), whole),),
        groups={layer.group: {} for layer in head.layers if layer.group != ENTS},
        placed=tuple(placed),
        suggested=tuple(suggested),
        fields=doc._.codec_fields or {},
        is_tagged=bool(head.layers),
        offered=tuple(dict.fromkeys((x.group, label) for x in head.layers for label in x.labels)),
    )
    holder = Doc(blank(lang).vocab)
    chosen = chosen_classes(predicted.classes)
    holder.cats = {name: float((name,) in chosen) for name in predicted.classes}
    store(holder, projection)
    return build_target(holder)


def _near_misses(predicted: Example, head: SpanHead) -> Iterator[WordSpan]:
    """Yield the further spans that the first layer of tags gives when `O` is made less likely."""
    if predicted.tag_probs is None:
        return
    taken = {word for span in predicted.spans for word in span.words}
    scores = np.log(predicted.tag_probs[:, head.columns[0]] + 1e-12)
    scores[:, 0] -= EAGER
    [spans] = SpanHead(head.layers[:1]).decode(scores, [predicted])
    yield from (span for span in spans if taken.isdisjoint(span.words))
