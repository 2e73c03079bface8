"""Exact-span F1 on human translations, always with weights that were fitted without the language.

Run `ranker --folds` first, with the same output folder, which is also the cache.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from harness.gold import RUNS, T5, labels
from harness.sets import Set, every_set
from harness.tables import print_table, spread
from ranker import held_out
from ranker.examples import MINILM, TWIN_LANGUAGES, models_of
from spacy.tokens import Doc

from spacy_codec.evaluation import evaluate
from spacy_codec.pipeline.projector import Projector
from spacy_codec.settings import LABSE, MBERT

ENCODERS = [LABSE, MINILM, MBERT, "FacebookAI/xlm-roberta-base"]
COMPARED = ["MASSIVE sw", "MASSIVE am", "MASSIVE th", "MASSIVE ta", "MAFAND twi", "xSID ja"]
ALL = "lexicon,encoder,model"

Records = Sequence[int] | None  # None is the whole set.


def chosen(docs: list[Doc], records: Records) -> list[Doc]:
    return docs if records is None else [docs[n] for n in records]


def ours(
    each: Set,
    evidence: str,
    model: str | None = None,
    records: Records = None,
    encoder: str = LABSE,
) -> list[Doc]:
    projector = each.projector(held_out(each), evidence, model, encoder)
    return list(projector.pipe(chosen(each.docs[0], records)))


def baseline(each: Set, method: str, model: str = T5, records: Records = None) -> list[Doc]:
    projector = Projector(each.settings(method=method, model=model))
    return list(projector.pipe(chosen(each.docs[0], records)))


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
    wants = each.settings().includes_label
    total = sum(count for a, b in pairs for label, count in (a + b).items() if wants(label))
    return 200 * sum((a & b).total() for a, b in pairs) / total


def sample(each: Set, count: int) -> list[int]:
    return spread(range(len(each.docs[1])), count)


def without_a_model(sets: list[Set]) -> None:
    for massive in (True, False):
        rows, predicted, golds = [], [], []
        for each in (each for each in sets if (each.corpus == "MASSIVE") == massive):
            singles = [ours(each, "lexicon"), ours(each, "encoder")]
            both = ours(each, "lexicon,encoder")
            rows.append(
                [each, *(f1(each, x) for x in singles), *in_full(each, both), best_possible(each)]
            )
            predicted += both
            golds += each.docs[1]
        header = ["Set", "`lexicon`", "`encoder`", "Both", "95% interval"]
        print_table([*header, "Calibration error", "Best possible"], with_mean(rows))
        confidence = evaluate(predicted, golds, samples=0)["confidence"]
        print(
            f"Over all of these, the calibration error is {confidence['calibration_error']:.3f}.\n"
        )


def word_alignment(sets: list[Set]) -> None:
    for massive in (True, False):
        own = [each for each in sets if (each.corpus == "MASSIVE") == massive]
        print_table(["Set", "`align`"], with_mean([[x, f1(x, baseline(x, "align"))] for x in own]))


def with_a_model(sets: list[Set]) -> None:
    """flan-t5-base is too slow to ask about every span."""
    rows, by_name = [], {(each.corpus, each.lang): each for each in sets}
    for corpus, lang, model in RUNS:
        each = by_name[corpus, lang]
        alone = f1(each, ours(each, "model", model)) if model == T5 else ""
        rows.append([each, Path(model).name, alone, f1(each, ours(each, ALL, model))])
    print_table(["Set", "Model", "`model`", "`auto`"], with_mean(rows))


def twins(sets: list[Set]) -> None:
    rows = []
    for each in (each for each in sets if each.corpus == "MASSIVE" and each.lang in TWIN_LANGUAGES):
        for model in models_of(each):
            records = sample(each, 150)
            found = [baseline(each, "paper", model, records)]
            found += [ours(each, evidence, model, records) for evidence in ("model", ALL)]
            rows.append([Path(model).name, each.lang, *(f1(each, x, records) for x in found)])
    print_table(["Model", "Language", "`paper`", "`model`", "`auto`"], with_mean(sorted(rows)))


def encoders(sets: list[Set]) -> None:
    rows = []
    for each in (each for each in sets if str(each) in COMPARED):
        records = sample(each, 100)
        found = (ours(each, "encoder", None, records, name) for name in ENCODERS)
        rows.append([each, *(f1(each, docs, records) for docs in found)])
    print_table(["Set", "LaBSE", "MiniLM", "mBERT", "XLM-R"], with_mean(rows))


def with_mean(rows: list[list[Any]]) -> list[list[Any]]:
    means = [
        mean(c) if all(isinstance(x, float) for x in c) else "" for c in zip(*rows, strict=True)
    ]
    return [*rows, ["Mean", *means[1:]]]


TABLES = [without_a_model, word_alignment, with_a_model, twins, encoders]


def main(data: Path, output: Path, tables: list) -> None:
    sets = list(every_set(data, output))
    for table in tables:
        table(sets)
