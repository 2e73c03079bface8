"""`spacy-codec lexicon`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import CodecError
from ..settings import Settings
from .options import From, named


def lexicon(
    source: Annotated[Path, Argument(help="Text, a sentence a line.")],
    target: Annotated[Path, Argument(help="Its translation, line for line.")],
    output: Annotated[Path, Argument(help="The .lexicon file to write, for --lexicon.")],
    *,
    to: Annotated[str, named("The language of TARGET.", "LANG")],
    source_lang: From = "en",
    order_check: Annotated[bool, Option(help="Stop if the files have slipped out of step.")] = True,
) -> None:
    """Learn which words translate which from parallel text, once for many runs."""
    from ..align.learning import learn
    from ..runner.bitext import Bitext

    if output.suffix != ".lexicon":
        raise CodecError(f"{output}: A lexicon's name ends in .lexicon. Name another file.")
    lang_pair, bitext = (
        Settings(source_lang=source_lang, target_lang=to).lang_pair,
        Bitext(source, target),
    )
    bitext.check(order=order_check)
    learned = learn(bitext, lang_pair)
    learned.to_disk(output)
    print(f"Learned from {learned.pairs:,} pairs. Use it with --lexicon {output}.", file=sys.stderr)
