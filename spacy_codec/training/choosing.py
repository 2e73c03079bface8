"""Sentences for people to label, written as a run's output is, so that `correct` takes them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
from spacy.tokens import Doc

from .. import __version__, formats
from ..corpus.outputs import WORKSPACE, Output
from ..corpus.shards import Shard
from ..corpus.workspace import FORMAT_VERSION, Workspace, read_json
from ..errors import CodecError
from ..files.writing import refuse_overwriting
from ..pipeline.examples import spelled, words_of
from ..pipeline.extensions import build_target, store
from ..pipeline.hf import load_pipeline
from ..pipeline.tagger import TrainedTagger
from ..projection.record import (
    ENTS,
    SUGGESTED,
    Dropped,
    Place,
    Placed,
    Projection,
    Range,
    Sentence,
    Source,
)
from ..segment.tokens import blank, token_ranges
from ..segment.words import squeezed
from ..tagger.choosing import most_informative
from ..tagger.examples import Mark
from ..tagger.layers import TagLayer
from ..tagger.network import Tagged
from ..tagger.recipe import READ, read_text
from .tagger import PIPE

EAGER = 4  # Suggestions are what the tagger finds with the log-odds of `O` lowered by this.


def choose(
    tagger: Path,
    text: Path,
    output: Output,
    count: int,
    done: Sequence[Path],
    options: formats.Options,
) -> int:
    """Leaves out the records that are `done`. Returns how many were written."""
    meta = read_json(tagger / "meta.json") if tagger.is_dir() else {}
    if not (lang := meta.get("spacy_codec", {}).get("lang")):
        raise CodecError(f"{tagger} is no tagger. The first argument is what `train` wrote.")
    if output.path.exists():
        raise CodecError(f"{output.path} exists. Name a new file as the last argument.")
    output = output.checked()
    refuse_overwriting([tagger, text, *done], output.paths())
    if not formats.writes_spans(Doc(blank(lang).vocab), output.options):
        raise CodecError(f"{output.path} could hold no spans. Name a .jsonl or .conll file.")
    pipe = cast(TrainedTagger, load_pipeline(str(tagger), lang).get_pipe(PIPE))
    known = {squeezed(doc.text) for path in done for doc in formats.read(path, lang)}
    docs = (x for x in formats.read(text, lang, options) if squeezed(x.text) not in known)
    tokens = {doc.text: token_ranges(doc) for doc in islice(docs, READ) if doc.text.strip()}
    if not (texts := list(tokens)):
        raise CodecError(f"{text} has no new text. Name a file with a sentence a line.")
    words = [spelled(each, words_of(each, tokens[each])) for each in texts]
    tagged = read_text(pipe.network, words)
    chosen = [
        _doc(texts[n], tokens[texts[n]], tagged[n], pipe.layers, lang)
        for n in most_informative(words, tagged, count)
    ]
    output = output.suiting(chosen[0], is_own_text=True)
    settings = {"target_lang": lang, **output.settings()}
    plan = {"format_version": FORMAT_VERSION, "versions": {"spacy-codec": __version__}}
    space = Workspace(output.beside(WORKSPACE))
    with space.locked():
        shard = Shard.pack(list(range(1, len(chosen) + 1)), chosen)
        output.publish(output.draft([shard], space.stage(), plan | {"settings": settings}, []))
    return len(chosen)


def _doc(
    text: str, tokens: list[Range], tagged: Tagged, layers: Sequence[TagLayer], lang: str
) -> Doc:
    """The tagger's spans have no source, like those that a person added."""
    words, whole = words_of(text, tokens), (0, len(text))
    marks = [*tagged.marks, *_near_misses(tagged, layers[0])]
    placed, suggested = [], []
    for index, mark in enumerate(marks, -len(marks)):
        source = Source(mark.group, index, "", mark.label, "", "", 0, 0)
        place = Place(words[mark.start][0], words[mark.end - 1][1], round(mark.score, 4))
        if mark in tagged.marks:
            placed.append(Placed(source, mark.label, *place))
        else:
            suggested.append(Dropped(source, mark.label, SUGGESTED, whole, (place,)))
    projection = Projection(
        source_lang=lang,
        target_lang=lang,
        source="",
        target=text,
        tokens=tuple(tokens),
        sentences=(Sentence((0, 0), whole),),
        groups={layer.group: {} for layer in layers if layer.group != ENTS},
        placed=tuple(placed),
        suggested=tuple(suggested),
        offered=tuple(dict.fromkeys((x.group, label) for x in layers for label in x.labels)),
    )
    store(holder := Doc(blank(lang).vocab), projection)
    return build_target(holder)


def _near_misses(tagged: Tagged, layer: TagLayer) -> Iterator[Mark]:
    taken = {word for mark in tagged.marks for word in mark.words}
    scores = tagged.scores[0] - EAGER * (np.arange(len(layer.tags)) == 0)
    return (mark for mark in layer.decode(scores) if taken.isdisjoint(mark.words))
