"""`spacy-codec export`: a trained model as a pipeline that needs no torch."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import CodecError, log
from .options import Reading, named
from .train import Files, licences, table


def export(
    model: Annotated[str, Argument(help="What `train` wrote.")],
    output: Annotated[Path, Argument(help="The folder for the exported pipeline.")],
    *,
    small: Annotated[
        bool, Option("--small", help="Distil a small, fast model from it, on --text.")
    ] = False,
    text: Annotated[Files, named("Text in the model's language, or a corpus.", "FILE")] = None,
    test: Annotated[
        Files, named("Labelled records to score the original and the export on.", "FILE")
    ] = None,
    min_agreement: Annotated[
        float,
        named("Write nothing if it agrees less with the model, out of 100.", "F1", min=0, max=99),
    ] = 70,
    effort: Annotated[
        float, named("Multiplies the length of distillation.", "X", min=0.01, max=1000)
    ] = 1,
    seed: Annotated[int, named("For all that is random.", "N", min=0, max=2**31)] = 0,
    device: Annotated[str, named("For the model: auto, cpu, cuda, cuda:N or mps.")] = "auto",
    reading: Reading,
) -> None:
    """Write a trained model as a smaller, faster spaCy pipeline that runs without torch.

    Repeat --text or --test for more files, or put {lang} in a name.

    \b
    Examples:
      spacy-codec export tagger packed --text news.txt
      spacy-codec export tagger small --small --text sw.spacy --text news.txt --test gold.conll
    """
    from ..learn.student import Shape
    from ..training.export import Export
    from ..training.labelling import is_pipeline, load_model

    if 0 < min_agreement <= 1:
        raise CodecError(
            f"--min-agreement is out of 100, so {min_agreement:g} would let any export pass. "
            "Give a value such as 80, or 0 for no check."
        )
    if not is_pipeline(model):
        raise CodecError(f"{model} is not a pipeline. Name the folder that `train` wrote.")
    job = Export(
        load_model(model, device),
        text=text or (),
        test=test or (),
        student=Shape() if small else None,
        min_agreement=min_agreement,
        effort=effort,
        seed=seed,
        options=reading.options(),
    )
    log(_summary(job.write(output), output))


def _summary(meta: dict[str, Any], output: Path) -> str:
    from shlex import quote

    from ..training.bundle import LOADER
    from ..training.provenance import MEASURES
    from ..training.tagger import PIPE

    facts, tested = meta["spacy_codec"]["export"], meta["spacy_codec"]["tested"]
    agreement = ", ".join(f"{MEASURES[task]} {x:.1f}" for task, x in facts["agreement"].items())
    agreement += f" against the original's labels, on {facts['held_out']:,} held-out records"
    scores = [
        f"{MEASURES[task]} {score:.1f} on {file['name']}, "
        f"where the original has {own['scores'][task]:.1f}"
        for file, own in zip(tested, facts["teacher_tested"], strict=False)
        for task, score in file["scores"].items()
    ]
    folder, loader = quote(str(output)), quote(str(output / PIPE / LOADER))
    rows = {
        "Size": f"{facts['bytes'] / 1e6:,.1f} MB",
        "Speed": f"{facts['speed']:,} tokens a second" if facts["speed"] else "not measured",
        "Agreement": agreement if facts["agreement"] else "not measured. Give --text",
        "Scores": "\n".join(scores) or "not measured. Give --test",
        "Licences": licences(meta),
        "Use it": f"spacy.load({str(output)!r})",
        "Package": f"python -m spacy package {folder} . --code {loader} --build wheel",
    }
    title = "A small model, distilled" if facts["kind"] == "small" else "The model in int8"
    title += f" from {facts['words']:,} words." if facts["kind"] == "small" else "."
    return table(f"{output}: {title}", rows)
