"""The translator that the settings name, set to their two languages."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import transformers

from ..errors import CodecError
from ..models.loading import pretrained
from ..settings import NO_TRANSLATOR, Settings
from . import NullTranslator, Translation, Translator
from .control.enforce import enforce_constraints
from .translators.chat import ChatTranslator
from .translators.decoder import Decoder
from .translators.function import FunctionTranslator
from .translators.model import ModelTranslator
from .translators.server import Server


class PairTranslator:
    """`function` is the one that is registered under the `translator`'s name, if any is."""

    def __init__(self, settings: Settings, function: Callable[..., Any] | None = None) -> None:
        self.settings, self._function = settings, function

    @cached_property
    def backend(self) -> Translator:
        settings, name = self.settings, self.settings.translator
        if settings.server_model:
            return ChatTranslator(Server(settings.server_model, settings), settings)
        if name and name != NO_TRANSLATOR and not self._function and _is_decoder(name):
            return ChatTranslator(Decoder(name, settings), settings)
        if settings.translator_options.prompt:
            raise CodecError(
                f"{name or settings.model} takes no prompt. Leave it out of `translator_config`, "
                "or name a chat model as the `translator`."
            )
        if self._function:
            return FunctionTranslator(str(name), self._function, settings.translator_options.batch)
        return NullTranslator() if name == NO_TRANSLATOR else ModelTranslator(settings)

    def __call__(self, texts: Sequence[str]) -> list[Translation]:
        return enforce_constraints(texts, self.backend, self.settings.lang_pair) if texts else []

    @property
    def check_parallel(self) -> bool:
        """Whether it may reply anything at all. A translation model does not."""
        return isinstance(self.backend, ChatTranslator | FunctionTranslator)

    @property
    def context(self) -> int:
        """How many of the sentences before each it should be shown."""
        if not isinstance(backend := self.backend, ChatTranslator | FunctionTranslator):
            return 0
        return self.settings.translator_options.context * backend.takes_context(
            *self.settings.lang_pair
        )

    def load(self) -> None:
        """This goes before the other models, because its first use takes the most memory."""
        if not self.settings.translations:  # Which may leave it nothing to do.
            self.backend([], *self.settings.lang_pair)

    def describe(self, check: bool, is_named: bool = False) -> dict[str, str]:
        """The engine, once it has translated, and its model unless that `is_named` elsewhere.

        check: Whether to check the model's languages, and name it in any case.
        """
        translator, check = self.backend, check and not self.settings.translations
        if isinstance(translator, ChatTranslator | FunctionTranslator):
            return translator.describe()
        if isinstance(translator, NullTranslator):
            return {"engine": "none"}
        if not isinstance(translator, ModelTranslator):
            return {"engine": type(translator).__name__}
        if not check and (is_named or translator.engine == "none"):
            return {"engine": translator.engine}
        model = translator.model.direction(*self.settings.lang_pair).model
        return {"translator": f"{model.name} {model.revision}", "engine": translator.engine}


def _is_decoder(name: str) -> bool:
    try:
        return not pretrained(transformers.AutoConfig, name, "translator").is_encoder_decoder
    except CodecError as error:
        error.add_note(
            "If it is a function, register it with @spacy.registry.misc in a file that you import "
            "or give as --code. A server's model is written openai:MODEL."
        )
        raise
