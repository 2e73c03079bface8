"""How often the check for non-parallel pairs flags a human translation, and what it catches.

Each set is cut into corpora of several sizes, and the lexicon is learned from each corpus alone.
For the wrong pairs, every tenth sentence is given the translation of one seven sentences on.
The output folder is a cache.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.gold import T5
from harness.sets import ParallelSet, every_set
from harness.tables import print_table, progress
from spacy.tokens import Doc

from spacy_codec import formats
from spacy_codec.align.learning import learn
from spacy_codec.projection.lattice import Lattice
from spacy_codec.projection.method import PairResult
from spacy_codec.text.texts import SentencePair
from spacy_codec.text.tokens import blank

# The check's constants were chosen on sets in these languages, and on no others.
TUNED = {"am", "ar", "de", "es", "lug", "sw", "th", "twi", "yor", "zh"}
UNLABELLED = {
    "News": ["hau", "yor", "zul"],
    "UD": ["tr", "hi"],
    "XL-WA": ["et", "hu"],
    "XNLI": ["fr"],
}
ALIGNERS = ["lexicon", "encoder", "lexicon,encoder", "model"]
WHOLE = 1000  # Larger sets are cut to so many pairs.
SIZES = {1: 100, 10: 300, 30: 300, 150: 300, WHOLE: WHOLE}  # With how many pairs of a set are used.
SHARD = 250
GROUPS = "Tuning languages", "Other languages", "MASSIVE"
LINK_CACHES = defaultdict(dict)  # The current set's links, by aligner.


class Unlabelled(ParallelSet):
    """Parallel text without spans, in languages that the labelled sets lack."""

    @cached_property
    def docs(self) -> tuple[list[Doc], list[Doc]]:
        sources, targets = self._texts()
        targets = list(map(blank(self.lang), targets[:WHOLE]))
        return list(map(formats.pair, map(blank("en"), sources), targets)), targets

    def _texts(self) -> list[list[str]]:
        if self.corpus == "UD":
            files = {lang: self.data / f"ud-pud/{lang}.conllu" for lang in ("en", self.lang)}
            return [[doc.text for doc in formats.read(x, lang)] for lang, x in files.items()]
        if self.corpus == "News":
            files = (self.data / "conll-mt" / self.lang / x for x in ("news.en.txt", "news.txt"))
            return [file.read_text("utf-8").split("\n") for file in files]
        if self.corpus == "XNLI":  # Its hypotheses, as each premise comes three times.
            files = (self.data / f"xnli/dev-{lang}.tsv" for lang in ("en", self.lang))
            tables = (file.read_text("utf-8").splitlines() for file in files)
            return [[line.split("\t")[1] for line in lines] for lines in tables]
        lines = (self.data / f"alignment/{self.lang}.test.tsv").read_text("utf-8").splitlines()
        return [[line.split("\t")[side] for line in lines] for side in (0, 1)]


def model_for(dataset: ParallelSet) -> str | None:
    """Return a translation model that runs here and knows the set's language, if there is one."""
    if dataset.corpus == "MASSIVE":
        is_known = dataset.lang in ("am", "sw", "ta", "th")
        return str(dataset.data.parent / "models/mini-nllb") if is_known else None
    return T5 if str(dataset) in ("xSID de", "PUD de", "XQuAD ro") else None


def results_for(
    dataset: ParallelSet, aligners: str, pairs: list[SentencePair], size: int
) -> Iterator[PairResult]:
    """Yield what a run finds for each pair, if the pairs are cut into corpora of this size."""
    named = {"model": model_for(dataset)} if aligners == "model" else {}
    # Scoring markers is slow, and has no bearing on the flags.
    settings = dataset.settings(
        evidence=aligners, method_config={"sure": 0} if named else {}, **named
    )
    for start in range(0, len(pairs), size):
        corpus, lexicon = pairs[start : start + size], None
        if "lexicon" in aligners:
            lexicon = learn(((pair.source, pair.target) for pair in corpus), settings.lang_pair)
        method = Lattice(settings, None, lexicon)
        method.link_caches = {name: LINK_CACHES[name] for name in ("embedding", "encoder", "model")}
        for at in range(0, len(corpus), SHARD):
            yield from method.search(corpus[at : at + SHARD])


def counted(dataset: ParallelSet, aligners: str, size: int) -> Counter[str]:
    pairs = [pair for pair in dataset.pairs if pair.words and pair.source_words][: SIZES[size]]
    counts = Counter()
    for pair, found in zip(pairs, results_for(dataset, aligners, pairs, size), strict=True):
        for kind in ("all", "spans" if pair.spans else "no spans"):
            counts[kind] += 1
            counts[f"{kind} flagged"] += found.is_unrelated
        counts["any flag"] += bool(found.is_unrelated or found.hallucination)
    mixed = list(pairs)
    for n in range(3, len(pairs), 10):
        other = pairs[(n + 7) % len(pairs)]
        mixed[n] = replace(pairs[n], target=other.target, words=other.words)
    for pair, used, found in zip(
        pairs, mixed, results_for(dataset, aligners, mixed, size), strict=True
    ):
        if used.target != pair.target:
            counts.update({"wrong": 1, "wrong flagged": found.is_unrelated})
    return counts


def share(counts: Counter[str], kind: str, digits: int = 2) -> str:
    return f"{counts[f'{kind} flagged'] / counts[kind]:.{digits}%}" if counts[kind] else ""


def group_of(dataset: ParallelSet) -> str:
    """Return a set's group. MASSIVE has its own, as its translators could localise names."""
    if dataset.corpus == "MASSIVE":
        return GROUPS[2]
    return GROUPS[0] if dataset.lang in TUNED else GROUPS[1]


def main(data: Path, output: Path) -> None:
    sets = list(every_set(data, output))
    sets += [Unlabelled(data, output, x, lang) for x, own in UNLABELLED.items() for lang in own]
    results = {}
    for dataset in progress(sets, "Checking"):
        LINK_CACHES.clear()
        for aligners in ALIGNERS if model_for(dataset) else ALIGNERS[:-1]:
            results |= {
                (dataset, aligners, size): counted(dataset, aligners, size) for size in SIZES
            }
    totals = defaultdict(Counter)
    for (dataset, aligners, size), counts in results.items():
        totals[group_of(dataset), aligners, size] += counts
        if dataset.corpus not in ("MASSIVE", *UNLABELLED):  # Those have only one kind of sentence.
            totals[aligners] += counts
    sizes = [str(size) if size < WHOLE else "Whole set" for size in SIZES]
    rows = [
        [group, f"`{aligners}`"]
        + [
            f"{share(counts, 'all')} / {share(counts, 'wrong', 0)}"
            for counts in (totals[group, aligners, size] for size in SIZES)
        ]
        for group in GROUPS
        for aligners in ALIGNERS
    ]
    print_table(["Faithful / wrong pairs flagged", "Aligners", *sizes], rows)
    rows = [
        [
            f"`{aligners}`",
            *(share(totals[aligners], kind) for kind in ("spans", "no spans")),
            f"{totals[aligners]['any flag'] / totals[aligners]['all']:.2%}",
        ]
        for aligners in ALIGNERS
    ]
    header = ["Faithful pairs flagged", "With spans", "Without", "All, with `invented_text` too"]
    print_table(header, rows)
    rows = [
        [dataset, f"`{aligners}`", size, f"{counts['all flagged']} of {counts['all']}"]
        for (dataset, aligners, size), counts in results.items()
        if counts["all flagged"] >= 0.01 * counts["all"]
    ]
    print_table(["Sets with 1% or more flagged", "Aligners", "Size", "Flagged"], rows)
