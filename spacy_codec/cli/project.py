"""`spacy-codec project`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import CodecError
from .options import Engine, Files, Running, for_language, languages


def project(
    source: Annotated[Path, Argument(help="Labelled records, or plain text with --nlp.")],
    output: Annotated[Path, Argument(help="Its extension gives the format. May hold {lang}.")],
    *,
    to: Annotated[str, Option(help="The target language, or several: de,fr,ro.", metavar="LANG")],
    source_lang: Annotated[
        str, Option("--from", help="The source language.", metavar="LANG")
    ] = "en",
    onto: Annotated[
        Path | None,
        Option(help="The same records, translated: label them as they are.", metavar="FILE"),
    ] = None,
    onto_format: Annotated[
        str | None, Option(help="The format of --onto, if the guess is wrong.", metavar="NAME")
    ] = None,
    nlp: Annotated[
        str | None,
        Option(help="Find the spans with a spaCy pipeline, or with hf:NAME.", metavar="NAME"),
    ] = None,
    engine: Engine,
    files: Files,
    running: Running,
) -> None:
    """Translate a corpus and place its spans in the translation.

    After an interruption, the same command resumes.
    """
    from .. import formats
    from ..corpus import ProjectJob, Task

    tasks = []
    for lang in languages(to, output, onto, files.report):
        job = ProjectJob({**engine.config(), "source_lang": source_lang, "target_lang": lang}, nlp)
        records = files.input(source, source_lang)
        if onto:
            supplied = replace(files, format=onto_format).input(for_language(onto, lang), lang)
            records = replace(records, onto=supplied)
        tasks.append(Task(job, records, files.output(output, lang).checked()))
    is_plain = source.is_file() and formats.guess(source, records.options) == "text"
    if is_plain and not nlp and tasks[0].output.options.format not in ("text", "txt"):
        raise CodecError(
            f"{source} reads as plain text, which has no spans. Find them with --nlp, as in "
            "--nlp hf:dslim/bert-base-NER, or name the file's --format."
        )
    running.run(tasks)
