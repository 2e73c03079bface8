"""`spacy-codec check`."""

import platform
import warnings
from dataclasses import astuple, replace
from importlib.metadata import version
from typing import Annotated

from .. import __version__
from ..errors import CodecError
from ..settings import Settings
from .flags import without
from .options import named

EXAMPLES = {  # Sentences, with the token ranges of their names.
    "Only France and Britain backed the proposal.": [(1, 2), (3, 4)],
    "Maria Keller has worked for Siemens since 2019.": [(0, 2), (5, 6)],
    "José Núñez lives in the United States.": [(0, 2), (5, 7)],
}


@without("spans", "rename", "labels", "keep", "joint", "word_links", "batch_size")
def check(*, to: Annotated[str, named("The target language.", "LANG")], settings: Settings) -> None:
    """Try a model on this machine: check its fast paths, and project a few English sentences.

    It fails if no sentence is both translated and labelled.

    \b
    Example:
      spacy-codec check --model google-t5/t5-small --to de
    """
    from spacy.tokens import Span

    from ..pipeline.projector import Projector
    from ..runner.runner import LIBRARIES
    from ..text.tokens import blank
    from ..translate.translators.model import ModelTranslator

    packages = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    _row("versions", f"spacy-codec {__version__}, Python {platform.python_version()}, {packages}")
    unfiltered = replace(settings, incomplete="keep", flagged="keep")
    projector = Projector(replace(unfiltered, source_lang="en", target_lang=to))
    docs = [blank("en")(text) for text in EXAMPLES]
    for doc, ranges in zip(docs, EXAMPLES.values(), strict=True):
        doc.set_ents([Span(doc, start, end, "NAME") for start, end in ranges])
    with warnings.catch_warnings(record=True) as caught:  # Each failed self-check warns.
        warnings.simplefilter("always", UserWarning)
        projector.prepare(translating=True)
        docs = list(projector.pipe(docs))
    for name, value in projector.describe().items():
        _row(name, value)
    translator = projector.translator.backend
    if isinstance(translator, ModelTranslator) and translator.engine != "none":
        direction = translator.model.direction("en", to)
        to_tokens = direction.model.vocabulary.tokenizer.convert_ids_to_tokens
        prefixes = [" ".join(to_tokens(ids)) for ids in astuple(direction.prefixes)]
        _row("prefixes", "encoder {!r}, decoder {!r}".format(*prefixes))
    for warning in caught:
        _row("warning", str(warning.message))
    for doc in docs:
        target = doc._.projected
        print(f"\n{doc.text}\n{target.text}")
        for ent in target.ents:
            print(f"  {ent._.codec_source['text']} -> {ent.text} ({ent._.codec_score:.2f})")
        for span in doc._.codec_dropped:
            print(f"  {span['text']} was dropped: {span['reason']}")
        for flag in doc._.codec_flags:
            print(f"  The translation is flagged: {flag['reason']}")
    if all(doc._.codec_flags or not doc._.projected.ents for doc in docs):
        remedy = "another --translator or prompt"
        if isinstance(translator, ModelTranslator):
            remedy = "--precision float32, the base model's --tokenizer, or another --model"
        raise CodecError(f"No example was both translated and labelled. Try {remedy}.")


def _row(name: str, value: str) -> None:
    print(f"{name:<16} {value}", flush=True)
