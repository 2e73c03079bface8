import json

import handmade
import pytest

from spacy_codec import formats
from spacy_codec.pipeline import extensions
from spacy_codec.text.tokens import tokenize


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, a JSON object, or a list of objects as JSON lines."""

    def save(name, content):
        if isinstance(content, dict):
            content = json.dumps(content, indent=1)
        elif isinstance(content, list):
            content = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in content)
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def load(save):
    def load(name, content, **options):
        return list(formats.read(save(name, content), "xx", formats.Options(**options)))

    return load


@pytest.fixture
def dump(tmp_path):
    """Write Docs after a trip through DocBin, as a long run does, and return the file's text."""

    def dump(docs, name, **options):
        formats.write(docs, tmp_path / "shard.spacy")
        docs = formats.read(tmp_path / "shard.spacy", "xx")
        formats.write(docs, tmp_path / name, formats.Options(**options))
        return (tmp_path / name).read_bytes().decode()

    return dump


@pytest.fixture
def project():
    """Stand in for the projector: `places` maps spans' texts to new ones, and the rest drop."""

    def project(doc, places, text=None, fields=None):
        text = text or doc._.translation
        supplied = doc.user_data.get(extensions.SUPPLIED, {})
        tokens = supplied.get("tokens") or tokenize(text, "xx")

        def place(span):
            new = places.get(span.text)
            return (text.index(new), text.index(new) + len(new)) if new else "no place"

        fields = fields or supplied.get("fields") or {}
        return handmade.project(doc, text, place, tokens=tokens, fields=fields)

    return project
