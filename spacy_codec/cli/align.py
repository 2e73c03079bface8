"""`spacy-codec align`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import log
from ..settings import Settings
from .options import From, items, named


def align(
    source: Annotated[Path, Argument(help="Text, a sentence a line.")],
    target: Annotated[Path, Argument(help="Its translation, line for line.")],
    output: Annotated[Path, Argument(help="The file to write: a line of `0-0 1-2` for each.")],
    *,
    to: Annotated[str, named("The language of TARGET.", "LANG")],
    source_lang: From = "en",
    evidence: Annotated[
        str, named("What to go by: encoder, or lexicon, which needs no download.")
    ] = "encoder",
    encoder: Annotated[str | None, named("A multilingual encoder's hub name or folder.")] = None,
    device: Annotated[str, named("auto, cpu, cuda, cuda:1 or mps.")] = "auto",
    order_check: Annotated[bool, Option(help="Stop if the files have slipped out of step.")] = True,
) -> None:
    """Link the words of parallel text. Words are what spaces divide, and count from 0."""
    from .. import progress
    from ..files.text import create
    from ..files.writing import replacing
    from ..pipeline.projector import Projector
    from ..runner.aligning import aligned
    from ..runner.bitext import Bitext

    settings = Settings(
        source_lang=source_lang,
        target_lang=to,
        evidence=items(evidence),
        encoder=encoder,
        device=device,
        word_links=True,
        incomplete="keep",
        flagged="keep",
    )
    projector, bitext = Projector(settings), Bitext(source, target)
    with replacing(output, "word links", source, target) as draft, create(draft) as file:
        bitext.check(order=order_check)
        if "lexicon" in settings.aligners:
            projector.learn_lexicon(bitext)
        with progress.bar(output.name, count := sum(1 for _ in bitext), delay=5):
            file.writelines(line + "\n" for line in aligned(bitext, projector))
    log(f"Wrote the links of {count:,} lines to {output}.")
