"""Exact-span F1 on human translations, always with weights that were fitted without the language.

What the models say is cached in the output folder, and so are the weights. See `weights.py`.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import typer
from caching import cached
from gold import RUNS, T5, labels
from sets import Set, every_set
from spacy.tokens import Doc, DocBin
from tables import print_table, spread
from weights import MINILM, TWIN_LANGUAGES, held_out, models_of

from spacy_codec.evaluation import evaluate
from spacy_codec.evidence import NO_LINKS, Links
from spacy_codec.pipeline.projector import Projector
from spacy_codec.segment.texts import Pair
from spacy_codec.segment.tokens import blank
from spacy_codec.settings import LABSE, MBERT

ENCODERS = [LABSE, MINILM, MBERT, "FacebookAI/xlm-roberta-base"]
COMPARED = ["MASSIVE sw", "MASSIVE am", "MASSIVE th", "MASSIVE ta", "MAFAND twi", "xSID ja"]
SHORT = 14  # Tokens. `exact` takes cubic time, so it is compared on short sentences.

Records = Sequence[int] | None  # None is the whole set.


class Silent:
    def links(self, pairs: Sequence[Pair]) -> list[Links]:
        return [NO_LINKS] * len(pairs)


def chosen(docs: list[Doc], records: Records) -> list[Doc]:
    return docs if records is None else [docs[n] for n in records]


def ours(
    each: Set,
    evidence: str,
    model: str | None = None,
    records: Records = None,
    encoder: str = LABSE,
) -> list[Doc]:
    """Two more kinds of `evidence` split the model's: `links` alone, and `markers` alone."""
    lattice = each.lattice(held_out(each), model)
    sources = {"lexicon": each.lexicon(), "encoder": each.encoder(encoder), **lattice.evidence}
    sources |= {"links": sources.get("model"), "markers": Silent()}
    lattice.evidence = {
        name.replace("markers", "model"): sources[name] for name in evidence.split(",")
    }
    projector = Projector(lattice.settings)
    projector.method = lattice
    return list(projector.pipe(chosen(each.docs[0], records)))


def baseline(each: Set, method: str, model: str = T5, records: Records = None) -> list[Doc]:
    def project() -> bytes:
        docs = Projector(each.settings(method=method, model=model)).pipe(
            chosen(each.docs[0], records)
        )
        return DocBin(docs=docs, store_user_data=True).to_bytes()

    data = cached(each.path(method, model, len(records or ())), project)
    return list(DocBin().from_bytes(data).get_docs(blank(each.lang).vocab))


def f1(each: Set, docs: list[Doc], records: Records = None) -> float:
    return evaluate(docs, chosen(each.docs[1], records), samples=0)["f1"]


def in_full(each: Set, docs: list[Doc]) -> list[Any]:
    """F1, its interval, and the calibration error."""
    score = evaluate(docs, each.docs[1])
    error = score["confidence"]["calibration_error"]
    return [score["f1"], "{:.1f} to {:.1f}".format(*score["interval"]), f"{error:.3f}"]


def best_possible(each: Set) -> float:
    """At best, each record's spans are right as far as its two sets of labels agree."""
    pairs = [(labels(source), labels(gold)) for source, gold in zip(*each.docs, strict=True)]
    keeps = each.settings().keeps
    total = sum(count for a, b in pairs for label, count in (a + b).items() if keeps(label))
    return 200 * sum((a & b).total() for a, b in pairs) / total


def sample(each: Set, count: int) -> list[int]:
    return spread(range(len(each.docs[1])), count)


def without_a_model(sets: list[Set]) -> None:
    for massive in (True, False):
        rows, predicted, golds = [], [], []
        for each in (each for each in sets if (each.corpus == "MASSIVE") == massive):
            singles = [baseline(each, "align"), ours(each, "lexicon"), ours(each, "encoder")]
            both = ours(each, "lexicon,encoder")
            rows.append(
                [each, *(f1(each, x) for x in singles), *in_full(each, both), best_possible(each)]
            )
            predicted += both
            golds += each.docs[1]
        header = ["Set", "`align`", "`lexicon`", "`encoder`", "Both", "95% interval"]
        print_table([*header, "Calibration error", "Best possible"], with_mean(rows))
        confidence = evaluate(predicted, golds, samples=0)["confidence"]
        kept = [
            [f"{row['min_score']:.2f}", f"{row['coverage']:.0f}%", row["precision"]]
            for row in confidence["coverage"]
        ]
        print_table(["`min_score`", "Placed spans kept", "Precision"], kept)
        print(f"Over all of these, the calibration error is {confidence['calibration_error']:.3f}.")
        flagged = sum(bool(doc._.codec_flags) for doc in predicted)
        print(f"{flagged} of {len(predicted)} records are flagged.\n")


def with_a_model(sets: list[Set]) -> None:
    rows, by_name = [], {(each.corpus, each.lang): each for each in sets}
    for corpus, lang, model in RUNS:
        each = by_name[corpus, lang]
        singles = [baseline(each, "align"), ours(each, "encoder"), ours(each, "model", model)]
        auto = in_full(each, ours(each, "lexicon,encoder,model", model))
        rows.append([each, Path(model).name, *(f1(each, x) for x in singles), *auto])
    header = ["Set", "Model", "`align`", "`encoder`", "`model`", "`auto`", "95% interval"]
    print_table([*header, "Calibration error"], with_mean(rows))


def twins(sets: list[Set]) -> None:
    mixes, rows = ("markers", "links", "model", "lexicon,encoder,model"), []
    for each in (each for each in sets if each.corpus == "MASSIVE" and each.lang in TWIN_LANGUAGES):
        for model in models_of(each):
            records = sample(each, 150)
            found = [baseline(each, "paper", model, records)]
            found += [ours(each, mix, model, records) for mix in mixes]
            rows.append([Path(model).name, each.lang, *(f1(each, x, records) for x in found)])
    header = ["Model", "Language", "`paper`", "Markers alone", "Links alone", "Both", "`auto`"]
    print_table(header, with_mean(sorted(rows)))


def encoders(sets: list[Set]) -> None:
    rows = []
    for each in (each for each in sets if str(each) in COMPARED):
        records = sample(each, 100)
        found = (ours(each, "encoder", None, records, name) for name in ENCODERS)
        rows.append([each, *(f1(each, docs, records) for docs in found)])
    print_table(["Set", "LaBSE", "MiniLM", "mBERT", "XLM-R"], with_mean(rows))


def slipped(sets: list[Set]) -> None:
    """How many pairs are flagged when each is given the next one's translation."""
    rows = []
    for each in (each for each in sets if each.corpus in ("MAFAND", "PUD")):
        lattice = each.lattice(held_out(each), None)
        lattice.evidence = {"lexicon": each.lexicon(), "encoder": each.encoder(LABSE)}
        rows.append([each])
        for lessons in (each.made_up()[1], each.lessons()):
            found = lattice.propose([pair for pair, _ in lessons])
            rows[-1].append(f"{sum(bool(spans[0].flag) for spans in found)} of {len(found)}")
    print_table(["Set", "Wrong pairs flagged", "Right pairs flagged"], rows)


def searches(sets: list[Set]) -> None:
    """The paper's searches are slow, so they get samples, which are pooled."""
    rows = []
    for name, methods in (("Any", ["paper"]), ("Short", ["paper", "exact", "beam"])):
        found, golds = {method: [] for method in ("lattice", *methods)}, []
        for each in (each for each in sets if T5 in models_of(each)):
            pairs = enumerate(zip(*each.docs, strict=True))
            short = spread([n for n, (a, b) in pairs if a.ents and len(b) <= SHORT], 4)
            share = 40 / sum(labels(doc).total() for doc in each.docs[0])
            records = short if name == "Short" else sample(each, round(share * len(each.docs[0])))
            if records:
                golds += chosen(each.docs[1], records)
                found["lattice"] += ours(each, "model", T5, records)
                for method in methods:
                    found[method] += baseline(each, method, T5, records)
        scores = [evaluate(docs, golds, samples=0) for docs in found.values()]
        rows.append([name, scores[0]["gold"], *(score["f1"] for score in scores), "", ""][:6])
    print_table(["Sentences", "Spans", "`lattice`", "`paper`", "`exact`", "`beam`"], rows)


def with_mean(rows: list[list[Any]]) -> list[list[Any]]:
    means = [mean(c) if isinstance(c[0], float) else "" for c in zip(*rows, strict=True)]
    return [*rows, ["Mean", *means[1:]]]


TABLES = [without_a_model, with_a_model, twins, encoders, slipped, searches]


def main(data: Path, output: Path, only: str = "") -> None:
    """`only` names one of the tables."""
    warnings.filterwarnings("ignore", ".*cannot read some of this text")
    for table in TABLES:
        if only in ("", table.__name__):
            table(list(every_set(data, output)))


if __name__ == "__main__":
    typer.run(main)
