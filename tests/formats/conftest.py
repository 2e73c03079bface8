import json

import pytest

from spacy_codec import formats
from spacy_codec.pipeline import extensions
from spacy_codec.pipeline.tokens import tokenize
from spacy_codec.text import split_ranges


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
        placed, dropped = [], []
        for group, spans in ((extensions.ENTS, doc.ents), *doc.spans.items()):
            for index, span in enumerate(spans):
                source = {"group": group, "index": index, "kb_id": span.kb_id_, "id": span.id_}
                if span.text in places:
                    start = text.index(places[span.text])
                    place = {"start": start, "end": start + len(places[span.text])}
                    placed.append({"source": source, "label": span.label_, "score": 1.0, **place})
                else:
                    dropped.append(source)
        edges = [span[edge] for span in placed for edge in ("start", "end")]
        doc.user_data[extensions.RESULT] = {
            "version": extensions.FORMAT_VERSION,
            "source_lang": "en",
            "target_lang": "xx",
            "source": doc.text,
            "target": text,
            "tokens": split_ranges(supplied.get("tokens") or tokenize(text, "xx"), edges),
            "sentences": [(0, len(doc.text), 0, len(text))],
            "groups": {name: {} for name in doc.spans},
            "placed": placed,
            "dropped": dropped,
            "flags": [],
            "fields": fields or supplied.get("fields") or {},
        }
        return doc._.projected

    return project
