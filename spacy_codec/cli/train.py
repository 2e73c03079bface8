"""`spacy-codec train` and `spacy-codec choose`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import say
from .options import Guidelines, Reading, named, page_for, split

Files = list[Path] | None


def train(
    corpora: Annotated[list[Path], Argument(help="Labelled records, such as `project` wrote.")],
    output: Annotated[Path, Argument(help="The folder for the spaCy pipeline.")],
    *,
    lang: Annotated[str, named("The tagger's language.", "LANG", "--lang")],
    text: Annotated[Files, named("The language's own text, unlabelled.", "FILE")] = None,
    gold: Annotated[Files, named("Sentences that people labelled.", "FILE")] = None,
    dev: Annotated[
        Path | None, named("Labelled ones to choose the best weights on.", "FILE")
    ] = None,
    test: Annotated[Path | None, named("Labelled ones only to score it on.", "FILE")] = None,
    labels: Annotated[str | None, named("Learn only these labels.", "LIST")] = None,
    encoder: Annotated[str | None, named("The encoder to fine-tune, if not LaBSE.")] = None,
    effort: Annotated[float, named("Train so many times as long.", "X", min=0.01, max=1000)] = 1,
    seed: Annotated[int, named("For all that is random.", "N", min=0, max=2**31)] = 0,
    device: Annotated[str, named("auto, cpu, cuda, cuda:N or mps.")] = "auto",
    restart: Annotated[bool, Option("--restart", help="Train again, from the start.")] = False,
    reading: Reading,
) -> None:
    """Train a tagger, and write it as a spaCy pipeline. A stopped training resumes."""
    from ..training import tagger
    from ..training.material import Sources

    files: dict[str, Any] = {"text": text or (), "gold": gold or (), "dev": dev, "test": test}
    sources = Sources(
        corpora=corpora, lang=lang, labels=split(labels), options=reading.options(), **files
    )
    meta = tagger.train(
        sources, output, encoder=encoder, device=device, seed=seed, effort=effort, restart=restart
    )
    say(_summary(meta, output))


def _summary(meta: dict[str, Any], output: Path) -> str:
    records = meta["spacy_codec"]["records"]
    models = {each["name"]: each["license"] for each in meta["sources"] if "license" in each}
    rows = {
        "Labels": ", ".join(*meta["labels"].values()),
        "Records": ", ".join(f"{count:,} {name}" for name, count in records.items() if count),
        "Licences": "; ".join(f"{name}, {licence}" for name, licence in models.items()),
        "Use it": f"spacy.load({str(output)!r})",
    }
    lines = (f"  {heading + ':':<12}{text}" for heading, text in rows.items())
    return "\n".join([f"{output}: {meta['description']}", *lines])


def choose(
    tagger: Annotated[Path, Argument(help="What `train` wrote.")],
    text: Annotated[Path, Argument(help="The language's own text, a sentence a record.")],
    output: Annotated[Path, Argument(help="Its extension gives the format.")],
    *,
    without: Annotated[Files, named("Sentences that are labelled already.", "FILE")] = None,
    count: Annotated[int, named("How many sentences.", "N", min=1)] = 100,
    report: Annotated[Path | None, named("Also write a page to label them in.", "FILE")] = None,
    guidelines: Guidelines = None,
    output_format: Annotated[str | None, named("The format, if not the extension's.")] = None,
    reading: Reading,
) -> None:
    """Choose the sentences most worth labelling, and give them the tagger's guesses."""
    from ..corpus.outputs import Output
    from ..training import choosing

    options, page = reading.options(), page_for(report, guidelines)
    written = Output(output, replace(options, format=output_format), report=page)
    count = choosing.choose(tagger, text, written, count, without or (), options)
    say(f"Wrote {count:,} sentences to {output}. Correct them, and train with them as --gold.")
