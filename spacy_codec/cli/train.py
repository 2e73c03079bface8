"""The commands that train and use a model: `train`, `tag`, `choose` and `sample`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import CodecError, log
from .options import Guidelines, Reading, items, named, page_for, split

Files = list[Path] | None
Given = Annotated[str | None, named("Span groups that the model is given: ents,triggers.", "LIST")]
OutputFormat = Annotated[str | None, named("The format, if not the extension's.")]

UNSCORED = """\
There is no reliable estimate without gold. The held-out scores are usually too high.
A speaker who corrects 100 random sentences measures F1 to within about 9 points.
`spacy-codec sample --random` draws them, and `choose --report` makes a page for them."""


def train(
    corpora: Annotated[list[Path], Argument(help="Labelled records, such as `project` wrote.")],
    output: Annotated[Path, Argument(help="The folder for the spaCy pipeline.")],
    *,
    lang: Annotated[str, named("The model's language, or several: de,sw,am.", "LANG", "--lang")],
    text: Annotated[
        Files, named("Text in that language, or what `annotate` made of it.", "FILE")
    ] = None,
    gold: Annotated[Files, named("Records that people labelled, to train on.", "FILE")] = None,
    dev: Annotated[Files, named("Labelled records to choose the best weights on.", "FILE")] = None,
    test: Annotated[Files, named("Labelled records only to score it on.", "FILE")] = None,
    labels: Annotated[str | None, named("Learn only these span labels.", "LIST")] = None,
    encoder: Annotated[
        str | None,
        named("The encoder to fine-tune, if not LaBSE; or a trained model to go on from."),
    ] = None,
    effort: Annotated[float, named("Train so many times as long.", "X", min=0.01, max=1000)] = 1,
    seed: Annotated[int, named("For all that is random.", "N", min=0, max=2**31)] = 0,
    device: Annotated[str, named("auto, cpu, cuda, cuda:N or mps.")] = "auto",
    restart: Annotated[bool, Option("--restart", help="Train again, from the start.")] = False,
    reading: Reading,
) -> None:
    """Train a spaCy pipeline for all that the corpora hold: spans, classes, relations and answers.

    Repeat --text, --gold, --dev or --test for more files, or put {lang} in a name. A stopped
    training resumes.

    \b
    Examples:
      spacy-codec train sw.spacy tagger --lang sw --text news.txt
      spacy-codec train 'nlu.{lang}.spacy' assistant --lang de,sw,am
    """
    from ..training import tagger
    from ..training.data import DataReader, data_files

    if not (langs := list(dict.fromkeys(items(lang)))):
        raise CodecError("No language is given. Name one, such as de, or several: de,sw,am.")
    roles = {"corpus": corpora, "text": text, "gold": gold, "dev": dev, "test": test}
    by_role = (
        data_files(role, paths or (), langs, reading.options()) for role, paths in roles.items()
    )
    reader = DataReader(list(chain.from_iterable(by_role)), split(labels), reading.options())
    options: dict[str, Any] = {"device": device, "seed": seed, "effort": effort, "restart": restart}
    log(_summary(tagger.train(reader, langs, output, encoder=encoder, **options), output))


def _summary(meta: dict[str, Any], output: Path) -> str:
    facts = meta["spacy_codec"]
    rows = {task.capitalize(): _listed(labels) for task, labels in facts["tasks"].items()}
    rows |= {"Answers": "to questions about a text"} if "Answers" in rows else {}
    rows |= {
        "Records": ", ".join(f"{n:,} {name}" for name, n in facts["records"].items() if n),
        "Licences": licences(meta),
        "Use it": f"spacy.load({str(output)!r})",
    }
    if not (facts.get("tested") or meta["performance"]):
        rows["Accuracy"] = UNSCORED
    return table(f"{output}: {meta['description']}", rows)


def licences(meta: dict[str, Any]) -> str:
    """Return the licences of the models that a pipeline was made with."""
    models = {each["name"]: each["license"] for each in meta["sources"] if "license" in each}
    listed = [f"{name}, {licence}" for name, licence in models.items()]
    listed += [f"{x['name']} names no model" for x in meta["sources"] if x.get("made_with") == ""]
    return "; ".join(listed) or "none recorded"


def table(title: str, rows: dict[str, str]) -> str:
    """Return a summary: its title, and a heading with its text on each further line."""
    texts = {heading: text.replace("\n", "\n" + " " * 14) for heading, text in rows.items()}
    return "\n".join([title, *(f"  {heading + ':':<12}{text}" for heading, text in texts.items())])


def _listed(labels: list[str], most: int = 12) -> str:
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(labels[:most]) + more


def tag(
    model: Annotated[str, Argument(help="What `train` wrote, another spaCy pipeline, or hf:NAME.")],
    source: Annotated[Path, Argument(help="Text in the model's language, in any format.")],
    output: Annotated[Path, Argument(help="Its extension gives the format.")],
    *,
    given: Given = None,
    device: Annotated[str, named("auto, cpu, cuda, cuda:N or mps.")] = "auto",
    output_format: OutputFormat = None,
    reading: Reading,
) -> None:
    """Label a file with a model. Its own labels are replaced, and its other fields are kept.

    \b
    Example:
      spacy-codec tag tagger news.txt news.conll
    """
    from ..training.labelling import label_file, load_model

    options = reading.options()
    writing = replace(options, format=output_format)
    count = label_file(load_model(model, device), source, output, items(given), options, writing)
    log(f"Wrote {count:,} record{'' if count == 1 else 's'} to {output}.")


def choose(
    tagger: Annotated[Path, Argument(help="What `train` wrote.")],
    text: Annotated[Path, Argument(help="Unlabelled text in its language, a sentence a record.")],
    output: Annotated[Path, Argument(help="Its extension gives the format.")],
    *,
    without: Annotated[Files, named("Sentences that are labelled already.", "FILE")] = None,
    count: Annotated[int, named("How many sentences.", "N", min=1)] = 100,
    report: Annotated[Path | None, named("Also write a page to label them in.", "FILE")] = None,
    guidelines: Guidelines = None,
    output_format: OutputFormat = None,
    reading: Reading,
) -> None:
    """Choose the sentences most worth labelling, and give them the tagger's predictions.

    \b
    Example:
      spacy-codec choose tagger news.txt todo.jsonl --report todo.html
    """
    from ..runner.outputs import Output
    from ..training import selection

    options, page = reading.options(), page_for(report, guidelines)
    written = Output(output, replace(options, format=output_format), report=page)
    count = selection.choose(tagger, text, written, count, without or (), options)
    log(f"Wrote {count:,} sentences to {output}. Correct them, and train with them as --gold.")


def sample(
    source: Annotated[Path, Argument(help="Labelled records or plain text, in any format.")],
    output: Annotated[Path, Argument(help="Its extension gives the format.")],
    *,
    count: Annotated[int, named("How many records.", "N", min=1)],
    lang: Annotated[str, named("The language, to tokenise raw text.", "LANG", "--lang")] = "xx",
    random: Annotated[bool, Option("--random", help="Draw at random, as for a test set.")] = False,
    seed: Annotated[int, named("For --random.", "N", min=0, max=2**31)] = 0,
    output_format: OutputFormat = None,
    reading: Reading,
) -> None:
    """Take the records most worth translating: those with the most varied words and labels.

    \b
    Example:
      spacy-codec sample train.conll part.conll --count 3000
    """
    from ..training.sampling import write_sample

    drawn_with, options = seed if random else None, reading.options()
    written, read = write_sample(source, output, lang, count, drawn_with, options, output_format)
    log(f"Wrote {written:,} of {read:,} records to {output}.")
