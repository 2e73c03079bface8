"""The steps of the event workflows that the command line does not cover."""

from pathlib import Path

import spacy
import typer
from spacy.tokens import Doc, Span

from spacy_codec import formats
from spacy_codec.corpus import AnnotateJob, Input, Output, Task, run
from spacy_codec.corpus.outputs import Page
from spacy_codec.formats.events import ARGUMENTS, MENTIONS, TRIGGERS, UNTYPED
from spacy_codec.formats.records import record_of
from spacy_codec.report import Report
from spacy_codec.settings import Settings

app = typer.Typer(pretty_exceptions_enable=False)


def with_arguments(doc: Doc) -> Doc:
    """A copy of an event file's Doc, with `arguments` in place of its mentions."""
    doc = doc.copy()
    mentions = {span.id_: span for span in doc.spans.pop(MENTIONS, ())}
    triggers = {span.id_ for span in doc.spans.setdefault(TRIGGERS, [])}
    doc.spans[ARGUMENTS] = [
        Span(doc, span.start, span.end, argument.get("role", UNTYPED), span_id=str(event["id"]))
        for event in record_of(doc)["oneie"]["links"].get("event_mentions") or ()
        for argument in event.get("arguments") or ()
        if str(event["id"]) in triggers and (span := mentions.get(str(argument["entity_id"])))
    ]
    return doc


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
    settings = Settings(source_lang="en", target_lang=lang, model=model)
    job = AnnotateJob(settings, str(linked), (TRIGGERS,) if given else ())
    report = Page(output.with_suffix(".html"), Report)
    # These are predictions, to be compared with the input record by record.
    predictions = Output(output, incomplete="keep", flagged="keep", report=report)
    run([Task(job, Input(source, lang), predictions)], restart=True)


if __name__ == "__main__":
    app()
