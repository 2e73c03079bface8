"""Which kind of translator the settings name."""

from collections.abc import Callable
from typing import Any

import transformers

from ...errors import CodecError
from ...models.loading import pretrained
from ...settings import NOBODY, Settings
from .. import Nobody, Translator
from .chat import ChatTranslator
from .decoder import Decoder
from .function import FunctionTranslator
from .model import ModelTranslator
from .server import Server


def translator_for(settings: Settings, function: Callable[..., Any] | None = None) -> Translator:
    """`function` is the one that is registered under the `translator`'s name, if any is."""
    name = settings.translator
    if settings.served:
        return ChatTranslator(Server(settings.served, settings), settings)
    if name and name != NOBODY and not function and _is_decoder(name):
        return ChatTranslator(Decoder(name, settings), settings)
    if settings.asking.prompt:
        raise CodecError(
            f"{name or settings.model} takes no prompt. Leave it out of `translator_config`, or "
            "name a chat model as the `translator`."
        )
    if function:
        return FunctionTranslator(str(name), function, settings.asking.batch)
    return Nobody() if name == NOBODY else ModelTranslator(settings)


def _is_decoder(name: str) -> bool:
    try:
        return not pretrained(transformers.AutoConfig, name, "translator").is_encoder_decoder
    except CodecError as error:
        error.add_note(
            "If it is a function, register it with @spacy.registry.misc in a file that you import "
            "or give as --code. A server's model is written openai:MODEL."
        )
        raise
