"""The user's translation memory and glossary. The pipeline saves both."""

import warnings
from functools import cached_property
from typing import Any

from ..exchange import read_glossary, read_translations
from ..exchange.entries import lookup_key
from ..settings import NO_TRANSLATOR, Settings
from ..translate import Segment, Translation
from ..translate.control.glossary import Glossary

TABLES = ("glossary", "translations")


class TranslationMemory:
    """The tables that the settings `translations` and `glossary` name, read on first use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._tables: dict[str, dict[str, str]] = {}
        self._has_warned = False

    def table(self, setting: str) -> dict[str, str]:
        if setting not in self._tables and (path := getattr(self.settings, setting)):
            read = read_glossary if setting == "glossary" else read_translations
            self._tables[setting] = read(path, self.settings.lang_pair)
        return self._tables.get(setting, {})

    @cached_property
    def glossary(self) -> Glossary | None:
        return Glossary(terms) if (terms := self.table("glossary")) else None

    @cached_property
    def _memory(self) -> dict[str, str]:
        return {lookup_key(source): target for source, target in self.table("translations").items()}

    def look_up(self, segment: Segment) -> Translation | None:
        """Return a sentence's translation, if the memory has it. The first miss gives a warning."""
        if not (path := self.settings.translations):
            return None
        from ..translate.control.enforce import prepare_supplied

        text = segment.text
        if found := self._memory.get(lookup_key(text)):
            return prepare_supplied(segment, found, self.settings.lang_pair)
        if not self._has_warned:
            fate = (
                "are left out"
                if self.settings.translator == NO_TRANSLATOR
                else "go to the translator"
            )
            warnings.warn(
                f"Sentences that {path} lacks {fate}, such as {text!r:.80}. "
                f"`spacy-codec sentences SOURCE missing.tsv --translations {path}` lists them.",
                stacklevel=1,
            )
            self._has_warned = True
        return None

    def state(self) -> dict[str, Any]:
        return {name: [getattr(self.settings, name), self.table(name)] for name in TABLES}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over the saved tables, except where a changed setting names another file."""
        for name in state.keys() & TABLES:
            path, table = state[name]
            if path == getattr(self.settings, name):
                self._tables[name] = table
