"""`spacy-codec annotate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .format_options import split
from .options import Engine, Files, Running


def annotate(
    source: Annotated[Path, Argument(help="Text in your language, in any format.")],
    output: Annotated[Path, Argument(help="Its extension gives the format.")],
    *,
    lang: Annotated[str, Option("--from", help="The text's language.", metavar="LANG")],
    nlp: Annotated[str, Option(help="An English spaCy pipeline, or hf:NAME.", metavar="NAME")],
    nlp_lang: Annotated[
        str, Option(help="The pipeline's language, if not English.", metavar="LANG")
    ] = "en",
    given: Annotated[
        str | None,
        Option(help="Keep these span groups, and show them to the pipeline.", metavar="LIST"),
    ] = None,
    engine: Engine,
    files: Files,
    running: Running,
) -> None:
    """Label text with an English pipeline: translate, tag, and project the labels back.

    The text is kept as it is, and its own spans are replaced. After an interruption, the same
    command resumes.
    """
    from ..corpus import AnnotateJob, Task

    config = {**engine.config(), "source_lang": nlp_lang, "target_lang": lang}
    job = AnnotateJob(config, nlp, split(given) or ())
    running.run([Task(job, files.input(source, lang), files.output(output, lang))])
