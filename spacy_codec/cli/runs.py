"""The commands that run a job over a corpus: `project`, `annotate` and `backtranslate`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from ..errors import CodecError
from ..settings import Section, Settings
from .flags import without
from .options import Files, From, Nlp, Onto, Running, To, each_language, named, split
from .splits import names_dataset, project_splits, takes_splits

SAMPLED = Settings(temperature=0.5)  # As in Artetxe, Labaka and Agirre (2020).


def project(
    source: Annotated[
        Path, Argument(help="Labelled records, a dataset or its hub id, or plain text with --nlp.")
    ],
    output: Annotated[Path, Argument(help="Its extension gives the format. May hold {lang}.")],
    *,
    to: To,
    source_lang: From = "en",
    onto: Onto = None,
    onto_format: Annotated[
        str | None, named("The format of --onto, if the guess is wrong.", section=Section.INPUT)
    ] = None,
    nlp: Nlp = None,
    reuse: Annotated[
        Path | None,
        named(
            "Keep an earlier output's translations and corrections.",
            "CORPUS",
            section=Section.TRANSLATION,
        ),
    ] = None,
    subset: Annotated[
        str | None, named("A dataset's configuration.", section=Section.INPUT)
    ] = None,
    settings: Settings,
    files: Files,
    running: Running,
) -> None:
    """Translate a corpus, and project its spans onto the translation.

    After an interruption, the same command resumes.

    \b
    Examples:
      spacy-codec project en.conll sw.conll --to sw --report sw.html
      spacy-codec project en.conll sw.conll --to sw --onto sw.txt
      spacy-codec project en.txt sw.spacy --to sw --nlp hf:dslim/bert-base-NER
    """
    from .. import formats
    from ..runner import project_job

    by_language = each_language(
        settings, source_lang, to, output, onto, reuse, *files.each_language
    )
    if takes_splits(source, output, files):
        given: Any = {"subset": subset, "onto": onto, "onto_format": onto_format, "reuse": reuse}
        make_job = partial(project_job, nlp=nlp)
        return project_splits(make_job, by_language, source, output, files, running, **given)
    if not source.exists():
        raise CodecError(f"{source}: There is no such file. Check the path.")
    if (source / "state.json").is_file() and names_dataset(output, files):
        files = replace(files, output_format="datasets")
    jobs = [project_job(language_settings, nlp) for language_settings in by_language]
    tasks = [files.task(job, source, output, onto, onto_format, reuse) for job in jobs]
    writes_text = tasks[0].output.checked().options.format in ("text", "txt")
    is_plain = source.is_file() and formats.guess(source, files.options()) == "text"
    if is_plain and not nlp and not writes_text:
        raise CodecError(
            f"{source} reads as plain text, which has no spans. Find them with --nlp, as in "
            "--nlp hf:dslim/bert-base-NER, or name the file's --format."
        )
    running.run(tasks)


@without("word_links")
def annotate(
    source: Annotated[Path, Argument(help="Text in your language, in any format.")],
    output: Annotated[Path, Argument(help="Its extension gives the format.")],
    *,
    lang: From,
    nlp: Annotated[str, named("An English spaCy pipeline, or hf:NAME.")],
    nlp_lang: Annotated[str, named("The pipeline's language, if not English.", "LANG")] = "en",
    given: Annotated[
        str | None, named("Span groups to keep, and to give the pipeline.", "LIST")
    ] = None,
    settings: Settings,
    files: Files,
    running: Running,
) -> None:
    """Label text with an English pipeline: translate, tag, and project the labels back.

    The text is kept as it is, and its own spans are replaced. After an interruption, the same
    command resumes.

    \b
    Example:
      spacy-codec annotate sw.txt sw.jsonl --from sw --nlp hf:dslim/bert-base-NER
    """
    from ..runner import annotate_job

    from_pivot = replace(settings, source_lang=nlp_lang, target_lang=lang)
    running.run([files.task(annotate_job(from_pivot, nlp, split(given) or ()), source, output)])


@without("translations")  # A file of translations covers one direction only.
def backtranslate(
    source: Annotated[Path, Argument(help="Records with spans or labels, or plain text.")],
    output: Annotated[Path, Argument(help="Its extension gives the format. May hold {lang}.")],
    *,
    via: Annotated[str, named("The pivot language, or several: de,fi.", "LANG")],
    source_lang: From = "en",
    back_model: Annotated[str | None, named("Another model for the way back.")] = None,
    settings: Settings = SAMPLED,
    files: Files,
    running: Running,
) -> None:
    """Translate a corpus into a pivot language and back, with its spans.

    After an interruption, the same command resumes.

    \b
    Example:
      spacy-codec backtranslate train.conll train.bt.spacy --via de
    """
    from ..runner import backtranslate_job

    by_language = each_language(settings, source_lang, via, output, *files.each_language)
    running.run([files.task(backtranslate_job(s, back_model), source, output) for s in by_language])
