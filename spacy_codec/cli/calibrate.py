"""`spacy-codec calibrate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import CodecError, log
from ..files.writing import replacing
from ..languages import short
from ..settings import Settings
from .flags import without
from .options import From, Parallel, Reading, named

_TRANSLATING = ("translator", "translator_url", "translator_config", "code", "translations")
_DECODING = ("keep", "glossary", "beams", "temperature", "seed", "joint")
_PROJECTING = ("method", "method_config", "trim", "word_links", "min_score")


@without(*_TRANSLATING, *_DECODING, *_PROJECTING)
def calibrate(
    source: Annotated[Path, Argument(help="A projected corpus; or else labelled source records.")],
    gold: Annotated[
        Path, Argument(help="Its corrections; or else those records, translated and labelled.")
    ],
    output: Annotated[Path, Argument(help="The .json file of weights to write, for --weights.")],
    *,
    to: Annotated[str, named("The language of GOLD.", "LANG")],
    source_lang: From = "en",
    bitext: Parallel = None,
    reading: Reading,
    settings: Settings,
) -> None:
    """Refit the ranker to your model, languages and annotation conventions.

    \b
    Example:
      spacy-codec calibrate en.conll de.gold.conll weights.json --to de
    """
    from ..pipeline.projector import Projector
    from ..review.calibration_data import from_corrections, from_gold
    from ..runner.bitext import Bitext
    from ..runner.store import ProjectionStore

    if output.suffix != ".json" or output.resolve() in (source.resolve(), gold.resolve()):
        raise CodecError(f"{output}: The weights need a .json file of their own. Name another.")
    projector = Projector(replace(settings, source_lang=source_lang, target_lang=to))
    options, parallel = reading.options(), Bitext(*bitext) if bitext else None
    store = ProjectionStore(source)
    projected_into = store.language(options)
    if projected_into and short(projected_into) == short(to):
        weights, count = from_corrections(projector, store, [gold], options, parallel)
    else:
        weights, count = from_gold(projector, source, gold, options, parallel)
    with replacing(output, "set of weights") as draft:
        draft.write_text(json.dumps(weights, indent=1), encoding="utf-8")
    log(f"Fitted on {count:,} records. Project with --weights {output}.")
