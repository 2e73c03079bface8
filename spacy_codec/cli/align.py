"""The commands on parallel text: `align` and `lexicon`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..errors import CodecError, log
from ..settings import Settings
from .options import From, OrderCheck, items, named

Source = Annotated[Path, Argument(help="Text, with one sentence on each line.")]
Target = Annotated[Path, Argument(help="Its translation, line for line.")]
TargetLang = Annotated[str, named("The language of TARGET.", "LANG")]


def align(
    source: Source,
    target: Target,
    output: Annotated[Path, Argument(help="The file to write, with lines such as `0-0 1-2`.")],
    *,
    to: TargetLang,
    source_lang: From = "en",
    evidence: Annotated[
        str, named("The aligner: encoder, or lexicon, which needs no download.")
    ] = "encoder",
    encoder: Annotated[str | None, named("A multilingual encoder's hub name or folder.")] = None,
    device: Annotated[str, named("auto, cpu, cuda, cuda:1 or mps.")] = "auto",
    order_check: OrderCheck = True,
) -> None:
    """Align the words of parallel text. Words are split at spaces, and count from 0.

    \b
    Example:
      spacy-codec align en.txt de.txt links.txt --to de
    """
    from .. import progress
    from ..files.text import create
    from ..files.writing import replacing
    from ..pipeline.projector import Projector
    from ..runner.bitext import Bitext, aligned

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


def lexicon(
    source: Source,
    target: Target,
    output: Annotated[Path, Argument(help="The .lexicon file to write, for --lexicon.")],
    *,
    to: TargetLang,
    source_lang: From = "en",
    order_check: OrderCheck = True,
) -> None:
    """Train a statistical word aligner on parallel text, once for many runs.

    \b
    Example:
      spacy-codec lexicon en.txt luo.txt luo.lexicon --to luo
    """
    from ..align.learning import learn
    from ..runner.bitext import Bitext

    if output.suffix != ".lexicon":
        raise CodecError(f"{output}: A lexicon's name ends in .lexicon. Name another file.")
    settings, bitext = Settings(source_lang=source_lang, target_lang=to), Bitext(source, target)
    bitext.check(order=order_check)
    learned = learn(bitext, settings.lang_pair)
    learned.to_disk(output)
    log(f"Learned from {learned.pairs:,} pairs. Use it with --lexicon {output}.")
