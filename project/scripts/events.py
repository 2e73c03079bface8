"""The steps of the event workflows that the command line does not cover."""

from pathlib import Path

import spacy
import typer
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.corpus import AnnotateJob, Input, Output, Task, run
from spacy_codec.formats.events import ARGUMENTS, TRIGGERS, with_arguments

app = typer.Typer(pretty_exceptions_enable=False)


@app.command()
def groups(output: Path, sources: list[Path]) -> None:
    """Join event files into one corpus with the span groups `triggers` and `arguments`."""
    docs = (doc for source in sources for doc in formats.read(source, "xx"))
    formats.write(map(with_arguments, docs), output)


@spacy.Language.component("link_to_nearest_trigger")
def link_to_nearest_trigger(doc: Doc) -> Doc:
    """spancat finds spans but no links. This rule stands in for a real argument extractor."""
    triggers, arguments = list(doc.spans[TRIGGERS]), list(doc.spans[ARGUMENTS])
    for number, trigger in enumerate(triggers):
        trigger.id_ = trigger.id_ or f"event{number}"
    for span in arguments if triggers else ():
        span.id_ = min(triggers, key=lambda t: max(t.start - span.end, span.start - t.end)).id_
    doc.spans[TRIGGERS], doc.spans[ARGUMENTS] = triggers, arguments if triggers else []
    return doc


@app.command()
def annotate(
    pipeline: Path, source: Path, output: Path, lang: str, model: str, given: bool = False
) -> None:
    """Translate-test with the trained pipeline. With --given, it keeps the file's triggers."""
    nlp = spacy.load(pipeline, exclude=[TRIGGERS] if given else [])
    nlp.add_pipe("link_to_nearest_trigger")
    linked = output.with_suffix(".pipeline")
    nlp.to_disk(linked)
    config = {"source_lang": "en", "target_lang": lang, "model": model}
    job = AnnotateJob(config, str(linked), (TRIGGERS,) if given else ())
    report = output.with_suffix(".html")
    run([Task(job, Input(source, lang), Output(output, report=report))], restart=True)


if __name__ == "__main__":
    app()
