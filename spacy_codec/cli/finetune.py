"""`spacy-codec finetune`."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..errors import CodecError
from .options import Engine, Files, Running, for_language, languages


@dataclass(frozen=True, kw_only=True)
class Pairing(Engine):
    method: Annotated[
        Literal["align", "match", "lattice"],
        Option(help="How to find the spans in the translations: match is string matching."),
    ] = "align"


def finetune(
    source: Annotated[Path, Argument(help="Labelled records, or plain text with --nlp.")],
    output: Annotated[Path, Argument(help="The folder for the tuned model.")],
    *,
    to: Annotated[str, Option(help="The other language, or several: de,fr.", metavar="LANG")],
    source_lang: Annotated[
        str, Option("--from", help="The source language.", metavar="LANG")
    ] = "en",
    onto: Annotated[
        Path | None,
        Option(help="The same records, translated. Default: translate them.", metavar="FILE"),
    ] = None,
    nlp: Annotated[
        str | None,
        Option(help="Find the spans with a spaCy pipeline, or with hf:NAME.", metavar="NAME"),
    ] = None,
    epochs: Annotated[int, Option(help="Passes over the pairs.", metavar="N", min=1)] = 1,
    learning_rate: Annotated[
        float, Option(help="AdamW's highest rate.", metavar="X", min=1e-9, max=1)
    ] = 1e-4,
    train_batch: Annotated[int, Option(help="Pairs a step.", metavar="N", min=1)] = 8,
    engine: Pairing,
    files: Files,
    running: Running,
) -> None:
    """Tune --model to carry span markers, in each direction that it translates.

    The pairs are kept beside the folder, so a second run only trains.
    """
    from .. import formats
    from ..corpus import ProjectJob, Task
    from ..models.model import load_model
    from ..pipeline.extensions import RESULT
    from ..pipeline.projector import Settings
    from ..training.pairs import MatchJob, examples
    from ..training.tune import Schedule, check_folder, tune

    if files.output_format:
        raise CodecError("The pairs are kept as .spacy. Leave out --output-format.")
    config, kind = engine.config(), ProjectJob
    if engine.method == "match":
        config, kind = {**config, "method": Settings.method}, MatchJob
    settings, output = Settings(**config), output.resolve()
    check_folder(output, settings.model)
    model = load_model(settings.model, settings.tokenizer, settings.device, settings.precision)
    tasks = []
    for lang in languages(to, onto, files.report):
        model.direction(source_lang, lang)
        records = files.input(source, source_lang)
        if onto:
            supplied = replace(files, format=None).input(for_language(onto, lang), lang)
            records = replace(records, onto=supplied)
        job = kind({**config, "source_lang": source_lang, "target_lang": lang}, nlp)
        pairs = output.with_name(f"{output.name}.pairs.{lang}.spacy")
        tasks.append(Task(job, records, files.output(pairs, lang)))
    running.run(tasks)
    docs = (doc for task in tasks for doc in formats.read(task.output.path, "xx"))
    found = [example for doc in docs for example in examples(doc.user_data[RESULT], model)]
    schedule = Schedule(
        epochs=epochs, learning_rate=learning_rate, batch_size=train_batch, seed=settings.seed
    )
    losses = tune(model, found, schedule, output)
    print(
        f"Tuned {model.name} on {len(found):,} pairs, {sum(e.marked for e in found):,} of them "
        f"marked. Loss by epoch: {', '.join(map(str, losses))}\nUse it with --model {output}",
        file=sys.stderr,
    )
