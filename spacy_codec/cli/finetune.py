"""`spacy-codec finetune`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import CodecError, log
from ..settings import Settings
from .flags import without
from .options import LANG, Files, From, Nlp, Onto, Running, To, each_language, named

ALIGNED = Settings(method="align")


@without("output_format", "scheme")  # The training pairs are always kept as .spacy.
def finetune(
    source: Annotated[Path, Argument(help="Labelled records, or plain text with --nlp.")],
    output: Annotated[Path, Argument(help="The folder for the tuned model.")],
    *,
    to: To,
    source_lang: From = "en",
    onto: Onto = None,
    nlp: Nlp = None,
    epochs: Annotated[int, named("Passes over the pairs.", "N", min=1)] = 1,
    learning_rate: Annotated[float, named("The peak learning rate.", "X", min=1e-9, max=1)] = 1e-4,
    train_batch: Annotated[int, named("Pairs in each training step.", "N", min=1)] = 8,
    settings: Settings = ALIGNED,
    files: Files,
    running: Running,
) -> None:
    """Fine-tune --model to keep span markers, in each direction that it translates.

    The training pairs are saved beside the folder, so a second run only trains.

    \b
    Example:
      spacy-codec finetune en.jsonl tuned --to de --model google-t5/t5-small
    """
    from .. import formats
    from ..models.model import load_model
    from ..pipeline.extensions import projection_of
    from ..runner import project_job
    from ..training.pairs import examples
    from ..training.tune import TuningSettings, check_folder, tune

    if files.output_format:
        raise CodecError("The pairs are kept as .spacy. Leave out --output-format.")
    # A pair marks one span at a time, so a sentence that lost another is still a good one.
    files = replace(files, incomplete=files.incomplete or "keep")
    output = output.resolve()
    check_folder(output, settings.model)
    model = load_model(settings.model, settings.tokenizer, settings.device, settings.precision)
    tasks, pairs = [], output.with_name(f"{output.name}.pairs.{LANG}.spacy")
    for language_settings in each_language(settings, source_lang, to, onto, *files.each_language):
        model.direction(*language_settings.lang_pair)
        tasks.append(files.task(project_job(language_settings, nlp), source, pairs, onto))
    running.run(tasks)
    docs = (doc for task in tasks for doc in formats.read(task.output.path, "xx"))
    found = [example for doc in docs for example in examples(projection_of(doc), model)]
    tuning = TuningSettings(
        epochs=epochs, learning_rate=learning_rate, batch_size=train_batch, seed=settings.seed
    )
    losses = tune(model, found, tuning, output)
    log(
        f"Tuned {model.name} on {len(found):,} pairs, {sum(e.marked for e in found):,} of them "
        f"marked. Loss by epoch: {', '.join(map(str, losses))}\nUse it with --model {output}"
    )
