import pytest
import spacy
import tiny

from spacy_codec.translate.translators.engines import CTranslate2

PATTERNS = [
    {"label": "GPE", "pattern": "France", "id": "fr"},
    {"label": "GPE", "pattern": "Britain"},
    {"label": "GPE", "pattern": "Berlin"},
    {"label": "PERSON", "pattern": "Anna Weber"},
    {"label": "PERSON", "pattern": "José Núñez"},
]


@pytest.fixture
def make_nlp(tiny_nllb):
    """An English pipeline that finds a few names, and projects with the given settings."""

    def make(**config):
        nlp = spacy.blank("en")
        nlp.add_pipe("entity_ruler").add_patterns(PATTERNS)
        usual = {"model": tiny_nllb, "beams": 1, "encoder": tiny.ENCODER}
        # A random model writes no translation, and is sure of no place.
        usual |= {"flagged": "keep", "incomplete": "mark", "min_score": 0}
        nlp.add_pipe("codec_projector", config=usual | config)
        return nlp

    return make


@pytest.fixture
def echo(monkeypatch):
    """Make a tagged family's model translate by copying. Gives each call's sources."""
    calls = []

    def generate(self, sources, *settings):
        calls.append(sources)
        return [ids[1:-1] for ids in sources]

    monkeypatch.setattr(CTranslate2, "generate", generate)
    return calls
