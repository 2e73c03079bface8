"""Train a tagger on each method's corpus, and score it on text that people labelled.

Each step is skipped if its output exists, so a run can be stopped and started again.
"""

from functools import cache
from pathlib import Path
from statistics import mean

from harness.quick_tagger import BATCH, QuickTagger
from harness.sets import TAGGER
from harness.steps import LABELS, count, for_tagging, step
from harness.tables import f1, interval, print_table
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.corpus import Input, ProjectJob
from spacy_codec.pipeline.hf import load_pipeline
from spacy_codec.segment.tokens import blank
from spacy_codec.settings import Settings

SEEDS = 3
OURS = "lattice"

Predictions = dict[str, list[Path]]  # For each method, a file for each seed.


def parallel(data: Path, output: Path) -> None:
    """Tag MAFAND's English, and project it onto the human translations."""
    results = {}
    for lang in ("lug", "twi", "tsn"):
        given, folder = data / "mafand" / lang, output / lang
        gold = saved(for_tagging(given / "dev.conll", lang), folder / "gold.spacy")
        lines = (given / "train.txt").read_text("utf-8").splitlines()
        tokenised = [Doc(blank(lang).vocab, line.split()) for line in lines]
        onto = Input(saved(tokenised, folder / "onto.spacy"), lang)
        corpora = {"english": tagged(given / "train.en.txt", folder / "english.spacy")}
        for method, evidence in (("align", "auto"), (OURS, "lexicon,encoder")):
            job = ProjectJob(Settings(target_lang=lang, method=method, evidence=evidence))
            records = Input(corpora["english"], "en", onto=onto)
            corpora[method] = step(job, records, folder / f"{method}.spacy")
        results[lang] = train(corpora, gold, epochs=2), gold
    compare(results)


def slots(data: Path, output: Path) -> None:
    """Translate MASSIVE's English training sentences with their slots."""
    english, results = data / "massive/train/en.jsonl", {}
    model = str(data.parent / "models/mini-nllb-marked")
    for lang in ("sw", "am"):
        folder, corpora = output / lang, {}
        golds = list(formats.read(data / f"massive/dev/{lang}.jsonl", lang))
        gold = saved(golds, folder / "gold.jsonl")
        for method in ("markers", "paper", OURS):
            job = ProjectJob(Settings(target_lang=lang, model=model, method=method))
            corpora[method] = step(job, Input(english, "en"), folder / f"{method}.spacy")
        results[lang] = train(corpora, gold, epochs=1), gold
    compare(results)


def saved(docs: list[Doc], path: Path) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        formats.write(docs, path)
    return path


def tagged(text: Path, path: Path) -> Path:
    if path.exists():
        return path
    docs = list(load_pipeline(TAGGER, "en").pipe(text.read_text("utf-8").splitlines()))
    for doc in docs:
        doc.set_ents([ent for ent in doc.ents if ent.label_ in LABELS])
    return saved(docs, path)


@cache
def student() -> QuickTagger:
    return QuickTagger(halves=True)


def train(corpora: dict[str, Path], gold: Path, epochs: int) -> Predictions:
    predictions = {}
    for name, corpus in corpora.items():
        predictions[name] = [gold.with_name(f"{name}.{seed}.spacy") for seed in range(SEEDS)]
        docs = [doc for doc in formats.read(corpus, "xx") if len(doc)]
        labels = sorted({ent.label_ for doc in docs for ent in doc.ents})
        for seed, path in enumerate(predictions[name]):
            if not path.exists():
                student().fit(docs, epochs * len(docs) // BATCH, seed, labels)
                saved(student().tag(list(map(unlabelled, formats.read(gold, "xx")))), path)
    return predictions


def unlabelled(gold: Doc) -> Doc:
    """The gold Doc's own tokens may have been cut to fit its spans."""
    return Doc(gold.vocab, gold.text.split())


def compare(results: dict[str, tuple[Predictions, Path]]) -> None:
    """F1 with 95% bootstrap intervals over test sentences. A method's seeds are pooled."""
    rows, scores = [], {}
    for lang, (predictions, gold) in results.items():
        counts = {name: [count(path, gold) for path in ps] for name, ps in predictions.items()}
        scores[lang] = {name: f1(sum(each)) for name, each in counts.items()}
        scores[lang]["seeds"] = {name: [f1(c)[0] for c in each] for name, each in counts.items()}
    for name in predictions:
        each = [scores[lang][name] for lang in results]
        ours = sum(scores[lang][OURS] for lang in results)
        seeds = zip(*(scores[lang]["seeds"][name] for lang in results), strict=True)
        lead = "" if name == OURS else interval((ours - sum(each)) / len(each), "+")
        cells = [*map(interval, each), interval(sum(each) / len(each))]
        rows.append([name, *cells, ", ".join(f"{mean(seed):.1f}" for seed in seeds), lead])
    print_table(["Trained on", *results, "Mean", "Each seed", f"`{OURS}`'s lead"], rows)


TABLES = [parallel, slots]


def main(data: Path, output: Path, tables: list) -> None:
    for table in tables:
        table(data, output / table.__name__)
