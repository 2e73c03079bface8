"""Timings that run as a script on any release, each in a process of its own: probe.py TASK DATA.

So it imports nothing of the harness, and of the package only what every release has.
"""

import json
import sys
import time
from pathlib import Path

import spacy
import torch
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.evaluation import evaluate

T5 = "google-t5/t5-small"
EVERYTHING = {"output": "target", "incomplete": "keep", "flagged": "keep", "min_score": 0.0}


def europarl(data: Path) -> tuple[list, list]:
    files = (data / f"europarl-ner/{lang}-europarl.test.conll02" for lang in ("en", "de"))
    sources, golds = map(list, map(formats.read, files, ("en", "de")))
    return sources, golds


def projector(**config):
    return spacy.blank("en").add_pipe("codec_projector", config=EVERYTHING | config)


def timed(component, docs: list, others: list) -> tuple[list, dict]:
    """Time a component on `docs`, after a warm-up on `others` that uses every model."""
    component.load()
    list(component.pipe(others))
    start, cpu_start = time.perf_counter(), time.process_time()
    found = list(component.pipe(docs))
    times = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu_start}
    return found, times | {"spans": sum(len(doc.ents) for doc in docs)}


def lexicon(data: Path) -> dict:
    """Time projection with no model, on sentences that are not in any cache."""
    torch.set_num_threads(1)
    files = data / "conll-mt/en.conll", data / "conll-mt/zul/translated.conll"
    pairs = zip(
        range(4000), formats.read(files[0], "en"), formats.read(files[1], "zul"), strict=False
    )
    docs = [formats.pair(source, target) for _, source, target in pairs]
    # Without word alignment, as in the command.
    component = projector(target_lang="zul", evidence="lexicon", word_links=False)
    component.learn_lexicon(docs)
    return timed(component, docs[:2000], docs[-20:])[1]


def onto(data: Path, step: int = 1, **config) -> dict:
    sources, golds = (docs[::step] for docs in europarl(data))
    docs = list(map(formats.pair, sources, golds))
    found, row = timed(projector(model=T5, **config), docs, [x for x in docs if x.ents][:8])
    return row | {"f1": evaluate(found, golds, samples=0)["f1"]}


def translating(data: Path, count: int, **config) -> dict:
    sources = europarl(data)[0]
    return timed(projector(model=T5, **config), sources[:count], sources[-12:])[1]


def tagging(data: Path, count: int) -> dict:
    """Time `nlp.pipe` in CPU seconds, with a Hugging Face tagger before the projector."""
    torch.set_num_threads(1)
    sources, golds = (docs[:count] for docs in europarl(data))
    nlp = spacy.blank("en")
    nlp.add_pipe("codec_hf_ner").load()
    component = nlp.add_pipe("codec_projector", config=EVERYTHING | {"evidence": "lexicon"})
    docs = [Doc(nlp.vocab, [token.text for token in doc]) for doc in sources]
    docs = list(map(formats.pair, docs, golds))
    component.learn_lexicon(docs)
    start = time.process_time()
    found = list(nlp.pipe(docs))
    return {"cpu": time.process_time() - start, "f1": evaluate(found, golds, samples=0)["f1"]}


if __name__ == "__main__":
    task, data, options = sys.argv[1:]
    print(json.dumps(globals()[task](Path(data), **json.loads(options))))
