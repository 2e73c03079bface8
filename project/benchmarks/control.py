"""How well `keep`, `glossary` and protected text survive translation."""

import csv
import random
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from harness import gold
from harness.tables import print_table
from sacrebleu.metrics import CHRF
from spacy.tokens import Doc

from spacy_codec.pipeline.projector import Projector
from spacy_codec.runner.steps import UNFILTERED
from spacy_codec.settings import Settings
from spacy_codec.text.tokens import blank
from spacy_codec.translate.control.enforce import IN_PARTS

NAMES = ["artist", "playlist", "album", "track", "service", "poi"]  # With every `*_name` slot.
PIECES = [
    *("https://example.org/a_b?x=1&y=%20z#top", "www.example.com/Help", "ana.li+x@example.co.ke"),
    *("@nairobi_news", "#MondayMotivation", "{user_name}", "{{count}}", "%s", "%(total)d"),
    *("<br/>", '<img src="a.png">', "🎉", "👩‍👩‍👧", "🇰🇪", "דוד לוי", "Владимир", "北京", "محمد"),
]
Run = tuple[str, str]  # A model and a language.


def project(run: Run, docs: list[Doc], **settings: Any) -> list[Doc]:
    chosen = Settings(
        model=run[0],
        target_lang=run[1],
        evidence=["model"],
        output="target",
        **UNFILTERED | settings,
    )
    return list(Projector(chosen).pipe(docs))


def flags(docs: list[Doc]) -> list[set[str]]:
    return [{flag["reason"] for flag in doc._.codec_flags} for doc in docs]


def chrf(found: list[Doc], human: list[Doc], lowercase: bool = False) -> str:
    texts = [doc.text for doc in found], [[doc.text for doc in human]]
    return f"{CHRF(lowercase=lowercase).corpus_score(*texts).score:.1f}"


def keep(data: Path, run: Run) -> dict[str, Any]:
    docs = gold.read(data, "xSID", "en")
    labels = {span.label_ for doc in docs for span in doc.ents}
    kept = [label for label in labels if label in NAMES or label.endswith("_name")]
    wanted = [Counter((x.text, x.label_) for x in doc.ents if x.label_ in kept) for doc in docs]
    row: dict[str, Any] = {"Spans": sum(each.total() for each in wanted)}
    for name, chosen in (("without", []), ("with", kept)):
        found = project(run, docs, keep=chosen)
        projected = [Counter((span.text, span.label_) for span in doc.ents) for doc in found]
        row[f"Verbatim {name}"] = sum(
            (a & b).total() for a, b in zip(wanted, projected, strict=True)
        )
        row[f"chrF {name}"] = chrf(found, gold.read(data, "xSID", "de")) if run[1] == "de" else ""
    return row | {"Sentences in parts": sum(IN_PARTS in each for each in flags(found))}


def glossary(data: Path, run: Run) -> dict[str, Any]:
    """Enforce each slot's commonest human translation."""
    docs = gold.read(data, "MASSIVE", "en")[:500]
    human = gold.read(data, "MASSIVE", run[1])[:500]
    pairs: Counter[tuple[str, str]] = Counter()
    for doc, other in zip(docs, human, strict=True):
        unique = gold.labels(doc) & gold.labels(other) if doc.ents else Counter()
        human_spans = {span.label_: span.text for span in other.ents}
        once = [x for x in doc.ents if unique[x.label_] == gold.labels(doc)[x.label_] == 1]
        pairs.update((span.text, human_spans[span.label_]) for span in once)
    terms = dict(pair for pair, _ in reversed(pairs.most_common()))
    wanted = [[terms[x.text] for x in doc.ents if x.text in terms] for doc in docs]
    row: dict[str, Any] = {"Terms": sum(map(len, wanted))}
    with tempfile.NamedTemporaryFile("w", suffix=".csv", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("source", "target"), *terms.items()])
        file.flush()
        for name, path in (("without", None), ("with", file.name)):
            found = project(run, docs, glossary=path)
            lacking = [
                sum(x not in y.text for x in xs) for xs, y in zip(wanted, found, strict=True)
            ]
            row[f"Present {name}"] = row["Terms"] - sum(lacking)
            row[f"chrF {name}"] = chrf(found, human, lowercase=True)
    parts = [IN_PARTS in each for each in flags(found)]
    whole = (len(xs) - n for xs, n, cut in zip(wanted, lacking, parts, strict=True) if not cut)
    return row | {"In whole sentences": sum(whole), "Sentences in parts": sum(parts)}


def protect(data: Path, run: Run) -> dict[str, Any]:
    """Put one to three pieces into each of 200 sentences, and bold type into every fifth."""
    rng, docs, wanted = random.Random(0), [], []
    for n, doc in enumerate(gold.read(data, "MASSIVE", "en")[:200]):
        words, pieces = doc.text.split(), rng.sample(PIECES, rng.randint(1, 3))
        if n % 5 == 0:
            words[-1] = f"<b>{words[-1]}</b>"
        for piece in pieces:
            words.insert(rng.randint(0, len(words)), piece)
        docs.append(blank("en")(" ".join(words)))
        wanted.append([*pieces, "<b>", "</b>"] if n % 5 == 0 else pieces)
    found = project(run, docs)
    altered = [any(y.text.count(x) != 1 for x in xs) for xs, y in zip(wanted, found, strict=True)]
    parts = sum(IN_PARTS in each for each in flags(found))
    return {"Sentences": len(docs), "Altered": sum(altered), "Sentences in parts": parts}


TABLES = [keep, glossary, protect]


def main(data: Path, tables: list) -> None:
    tiny = str(data.parent / "models/mini-nllb")
    runs = [(gold.T5, "de"), (tiny, "sw")]
    for table in tables:
        rows = {run[1]: table(data, run) for run in runs}
        header = [table.__name__, *rows["de"]]
        print_table(header, [[lang, *row.values()] for lang, row in rows.items()])
