"""`spacy-codec backtranslate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import Engine, Files, Running, languages


def backtranslate(
    source: Annotated[Path, Argument(help="Records with spans or labels, or plain text.")],
    output: Annotated[Path, Argument(help="Its extension gives the format. May hold {lang}.")],
    *,
    via: Annotated[str, Option(help="The pivot language, or several: de,fi.", metavar="LANG")],
    source_lang: Annotated[
        str, Option("--from", help="The language of both files.", metavar="LANG")
    ] = "en",
    back_model: Annotated[
        str | None, Option(help="Another model for the way back.", metavar="NAME")
    ] = None,
    engine: Engine,
    files: Files,
    running: Running,
) -> None:
    """Translate a corpus into a pivot language and back, with its spans.

    Translations are sampled, at --temperature 0.5 by default. After an interruption, the same
    command resumes.
    """
    from ..corpus import Task
    from ..corpus.roundtrip import BackTranslateJob

    tasks = []
    for lang in languages(via, output, files.report):
        config = {**engine.config(), "source_lang": source_lang, "target_lang": lang}
        job = BackTranslateJob(config, back_model)
        tasks.append(Task(job, files.input(source, source_lang), files.output(output, lang)))
    running.run(tasks)
