"""Exact-span F1 of every method on human translations, and the weights that the package ships.

No figure for `lattice` comes from weights that saw its corpus, in any language. Every step's
result is cached in the output folder, so delete that after changing the code.
"""

import json
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any

import typer
from gold import FILES, FLAN, RUNS, T5, labels, parallel
from spacy.tokens import Doc, DocBin
from tables import print_table, spread

from spacy_codec.evaluation import evaluate
from spacy_codec.pipeline.calibration import Lesson, cases, lessons
from spacy_codec.pipeline.projector import Projector
from spacy_codec.search.fitting import Case, fit
from spacy_codec.search.ranker import Ranker
from spacy_codec.segment.tokens import blank
from spacy_codec.settings import Settings

TRAINING = {T5: 400, FLAN: 80}  # The most sentences that one set gives to the fitting.
SAMPLE = {T5: 1, FLAN: 0.4}  # `paper` takes four times as long on the larger model.
SHORT = 14  # Tokens. `exact` takes cubic time, so it is compared on short sentences.


@dataclass
class Benchmark:
    data: Path
    output: Path

    def cached(self, key: tuple[object, ...], compute: Callable[[], Any]) -> Any:
        path = self.output / ("-".join(Path(str(part)).name for part in key) + ".pickle")
        if not path.exists():
            print(*key, file=sys.stderr, flush=True)
            path.write_bytes(pickle.dumps(compute()))
        return pickle.loads(path.read_bytes())

    def cases(self, corpus: str, lang: str, model: str) -> list[Case]:
        def collect() -> list[Case]:
            wide = {"prune": 0.003}
            projector = Projector(Settings(model=model, target_lang=lang, method_config=wide))
            found = list(lessons(projector.method, *parallel(self.data, corpus, lang)))
            found = spread(found, TRAINING[model])
            omitted = [made for lesson in found[::4] if (made := omit(lesson))]
            return cases(projector.method, found) + cases(projector.method, omitted, natural=False)

        return self.cached(("cases", corpus, lang, model), collect)

    def weights(self, models: tuple[str, ...], without: str | None) -> Path:
        path = self.output / f"weights-{'+'.join(Path(m).name for m in models)}-no-{without}.json"
        if not path.exists():
            runs = [run for run in RUNS if run[0] != without and run[2] in models]
            ranker: Ranker = fit([case for run in runs for case in self.cases(*run)])
            path.write_text(json.dumps(ranker.dump(), indent=1) + "\n")
        return path

    def project(self, run: tuple[str, str, str], method: str, records: list[int]) -> list[Doc]:
        """`crossed` is `lattice` with weights fitted on the other model alone."""
        corpus, lang, model = run
        sources, _ = parallel(self.data, corpus, lang)
        if method in ("lattice", "align") and len(records) < len(sources):
            whole = self.project(run, method, list(range(len(sources))))
            return [whole[n] for n in records]

        def compute() -> bytes:
            settings = Settings(model=model, target_lang=lang, output="target")
            if method in ("lattice", "crossed"):
                models = tuple(m for m in (T5, FLAN) if method == "lattice" or m != model)
                settings = replace(settings, weights=str(self.weights(models, corpus)))
            else:
                settings = replace(settings, method=method)
            docs = Projector(settings).pipe(sources[n] for n in records)
            return DocBin(docs=docs, store_user_data=True).to_bytes()

        key = (method, corpus, lang, "" if method == "align" else model, len(records), sum(records))
        return list(DocBin().from_bytes(self.cached(key, compute)).get_docs(blank(lang).vocab))

    def score(self, method: str, chosen: dict[tuple[str, str, str], list[int]]) -> dict[str, Any]:
        """One score over the chosen records of some runs."""
        predicted, golds = [], []
        for run, records in chosen.items():
            predicted += self.project(run, method, records)
            golds += map(parallel(self.data, *run[:2])[1].__getitem__, records)
        return evaluate(predicted, golds)

    def whole_sets(self) -> None:
        rows, every = [], {}
        for run in RUNS:
            sources, golds = parallel(self.data, *run[:2])
            every[run] = list(range(len(golds)))
            # At best, each record's spans are right as far as its two sets of labels agree.
            pairs = [(labels(a), labels(b)) for a, b in zip(sources, golds, strict=True)]
            agreed = sum((a & b).total() for a, b in pairs)
            ceiling = 200 * agreed / (agreed + sum(b.total() for _, b in pairs))
            forced = 200 * agreed / sum((a + b).total() for a, b in pairs)
            ours, theirs = (
                self.score(method, {run: every[run]}) for method in ("lattice", "align")
            )
            interval = "{:.1f} to {:.1f}".format(*ours["interval"])
            error = f"{ours['confidence']['calibration_error']:.3f}"
            rows.append([*name(run), ours["f1"], interval, theirs["f1"], forced, ceiling, error])
        header = ["`lattice`", "95% interval", "`align`", "Ceiling", "Ceiling if declining"]
        print_table(["Set", "Model", *header, "Calibration error"], with_mean(rows))
        print(json.dumps(self.score("lattice", every)["confidence"]), end="\n\n")

    def samples(self, spans: int) -> None:
        rows = []
        for run in RUNS:
            sources, _ = parallel(self.data, *run[:2])
            share = spans * SAMPLE[run[2]] / sum(labels(doc).total() for doc in sources)
            chosen = {run: spread(list(range(len(sources))), round(share * len(sources)))}
            scores = [
                self.score(method, chosen) for method in ("lattice", "crossed", "paper", "align")
            ]
            rows.append([*name(run), scores[0]["gold"], *(score["f1"] for score in scores)])
        header = ["`lattice`", "Fitted on the other model", "`paper`", "`align`"]
        print_table(["Set", "Model", "Spans", *header], with_mean(rows))

    def short_sentences(self, records: int) -> None:
        methods, rows = ("lattice", "paper", "exact", "beam", "align"), []
        for model in (T5, FLAN):
            chosen = {}
            for run in (run for run in RUNS if run[2] == model and run[0] != "XQuAD"):
                pairs = enumerate(zip(*parallel(self.data, *run[:2]), strict=True))
                chosen[run] = spread(
                    [n for n, (a, b) in pairs if a.ents and len(b) <= SHORT], records
                )
            scores = [self.score(method, chosen) for method in methods]
            rows.append([Path(model).name, scores[0]["gold"], *(score["f1"] for score in scores)])
        print_table(["Model", "Spans", *(f"`{method}`" for method in methods)], rows)


def omit(lesson: Lesson) -> Lesson | None:
    """The sentence with one span's translation cut out, as a careless translator would leave it."""
    pair, rights = lesson
    known = [
        (span, *right) for span, right in zip(pair.spans, rights, strict=True) if len(right) == 1
    ]
    if not known:
        return None
    span, (start, end) = known[len(pair.source) % len(known)]
    end += pair.target[end : end + 1] == " "
    words = [(a, b) for a, b in pair.words if b <= start]
    words += [(a - end + start, b - end + start) for a, b in pair.words if a >= end]
    target = pair.target[:start] + pair.target[end:]
    return (replace(pair, spans=[span], target=target, words=words), [set()]) if words else None


def name(run: tuple[str, str, str]) -> list[str]:
    return [f"{run[0]} {run[1]}", Path(run[2]).name]


def with_mean(rows: list[list[Any]]) -> list[list[Any]]:
    means = [mean(c) if isinstance(c[0], float) else "" for c in zip(*rows, strict=True)]
    return [*rows, ["Mean", *means[1:]]]


def main(
    data: Path, output: Path, sample: int = 60, short: int = 4, fit_only: bool = False
) -> None:
    for corpus in FILES:
        parallel(data, corpus, "de")  # A wrong folder fails before any model loads.
    output.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(data, output)
    print(f"Weights fitted on everything: {benchmark.weights((T5, FLAN), None)}\n", flush=True)
    if not fit_only:
        benchmark.whole_sets()
        benchmark.samples(sample)
        benchmark.short_sentences(short)


if __name__ == "__main__":
    typer.run(main)
