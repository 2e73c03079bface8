"""Choosing the translation back end that the settings name, and binding it to their languages."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import transformers

from ..errors import CodecError
from ..models.loading import pretrained
from ..settings import NO_TRANSLATOR, Settings
from . import NullTranslator, Segment, Translation, Translator
from .control.enforce import enforce_constraints
from .translators.chat import ChatTranslator
from .translators.decoder import Decoder
from .translators.function import FunctionTranslator
from .translators.model import ModelTranslator
from .translators.server import Server


class PairTranslator:
    """Translates segments for one language pair, enforcing their constraints.

    function: The user's function, if one is registered under the `translator` setting's name.
    """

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

    def __call__(self, segments: Sequence[Segment]) -> list[Translation]:
        if not segments:
            return []
        return enforce_constraints(segments, self.backend, self.settings.lang_pair)

    @property
    def check_parallel(self) -> bool:
        """Whether the output may be unrelated to the input. A translation model's never is."""
        return isinstance(self.backend, ChatTranslator | FunctionTranslator)

    @property
    def context(self) -> int:
        """The number of preceding sentences to give the back end as context."""
        backend, settings = self.backend, self.settings
        if not isinstance(backend, ChatTranslator | FunctionTranslator):
            return 0
        takes_context = backend.takes_context(*settings.lang_pair)
        return settings.translator_options.context if takes_context else 0

    def load(self) -> None:
        """Load the back end. Call this first, as its first use needs more memory than any model."""
        if not self.settings.translations:  # With finished translations, it may never be needed.
            self.backend([], *self.settings.lang_pair)

    def describe(self, check: bool, is_named: bool = False) -> dict[str, str]:
        """Return the names of the engine and the model, for the manifest.

        check: Whether to load the model, check its languages and name it, even if it is unused.
        is_named: Whether the manifest already names the model, because it also scores spans.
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
