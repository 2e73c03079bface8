"""Word alignment on XL-WA beside SimAlign's, and part-of-speech transfer on Parallel UD."""

from pathlib import Path
from statistics import mean

from harness.tables import print_table

from spacy_codec import formats
from spacy_codec.pipeline.projector import Projector
from spacy_codec.runner.bitext import aligned
from spacy_codec.settings import LABSE, Settings

LINKED, TAGGED = ["es", "et", "hu", "ru"], ["de", "hi", "tr"]
MATCHINGS = {"inter": "Argmax", "itermax": "Itermax", "mwmf": "Match"}


def projector(lang: str, encoder: str, evidence: str = "encoder") -> Projector:
    keeping = {"incomplete": "keep", "flagged": "keep", "word_links": True}
    return Projector(Settings(target_lang=lang, evidence=evidence, encoder=encoder, **keeping))


def error(found: list[str], rows: list[list[str]]) -> float:
    """Return the alignment error rate. Every gold link is sure, so it is 100 less their F1."""
    pairs = [(set(x.split()), set(row[2].split())) for x, row in zip(found, rows, strict=True)]
    return 100 - 200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def links(data: Path, split: str, encoder: str) -> None:
    from simalign import SentenceAligner

    peer, errors = SentenceAligner(encoder, "bpe", 0, "aim", "cpu"), {}
    for lang in LINKED:
        lines = (data / "alignment" / f"{lang}.{split}.tsv").read_text("utf-8").splitlines()
        rows = [line.split("\t") for line in lines]
        pairs = [(source, target) for source, target, _ in rows]
        found = {"`align`": list(aligned(pairs, projector(lang, encoder)))}
        (alone := projector(lang, encoder, "lexicon")).learn_lexicon(pairs)
        found["`align --evidence lexicon`"] = list(aligned(pairs, alone))
        peer_links = [
            peer.get_word_aligns(source.split(), target.split()) for source, target in pairs
        ]
        for key, name in MATCHINGS.items():
            found[f"SimAlign, {name}"] = [
                " ".join(f"{a}-{b}" for a, b in x[key]) for x in peer_links
            ]
        for name, lines in found.items():
            errors.setdefault(name, []).append(error(lines, rows))
    table = [[name, *each, mean(each)] for name, each in errors.items()]
    print_table([f"Alignment error on {split}", *LINKED, "Mean"], table)


def parts_of_speech(data: Path, encoder: str) -> None:
    table = []
    for lang in TAGGED:
        sources, golds = (list(formats.read(data / f"ud-pud/{x}.conllu", x)) for x in ("en", lang))
        docs = projector(lang, encoder).pipe(map(formats.pair, sources, golds))
        tokens = [
            (token.pos_, gold.pos_)
            for doc, gold_doc in zip(docs, golds, strict=True)
            for token, gold in zip(doc._.projected, gold_doc, strict=True)
        ]
        right = [token == gold for token, gold in tokens if token]
        table.append([lang, 100 * mean(right), 100 * len(right) / len(tokens)])
    print_table(["Parts of speech", "Accuracy", "Coverage"], table)


def main(data: Path, split: str = "test", encoder: str = LABSE) -> None:
    links(data, split, encoder)
    parts_of_speech(data, encoder)
