"""`spacy-codec calibrate`."""

import json
import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import CodecError
from ..settings import Settings
from .options import From, Parallel, Reading, named


def calibrate(
    source: Annotated[Path, Argument(help="Labelled records.")],
    gold: Annotated[Path, Argument(help="The same records, translated and labelled by you.")],
    output: Annotated[Path, Argument(help="The .json file of weights to write, for --weights.")],
    *,
    to: Annotated[str, named("The language of GOLD.", "LANG")],
    source_lang: From = "en",
    bitext: Parallel = None,
    reading: Reading,
    settings: Settings,
) -> None:
    """Refit the ranker to your model, languages and labelling habits."""
    from .. import formats
    from ..corpus.bitext import Bitext
    from ..pipeline.projector import Projector

    if output.suffix != ".json" or output.resolve() in (source.resolve(), gold.resolve()):
        raise CodecError(f"{output}: The weights need a .json file of their own. Name another.")
    sources = list(formats.read(source, source_lang, reading.options()))
    golds = list(formats.read(gold, to, reading.options()))
    if len(sources) != len(golds):
        raise CodecError(
            f"{source} has {len(sources):,} records and {gold} has {len(golds):,}. "
            "Both need the same records in the same order."
        )
    projector = Projector(replace(settings, source_lang=source_lang, target_lang=to))
    sources = list(map(formats.pair, sources, golds))
    if bitext or (settings.insists and "lexicon" in settings.sources and not settings.lexicon):
        projector.learn_lexicon(chain(sources, Bitext(*bitext) if bitext else ()))
    weights = projector.calibrate(sources, golds)
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(f".{output.name}.partial")
    partial.write_text(json.dumps(weights, indent=1), encoding="utf-8")
    partial.replace(output)
    print(f"Fitted on {len(golds):,} records. Project with --weights {output}.", file=sys.stderr)
