"""Train on each task's projected data, and score people's labels.

A run can be stopped and started again. After changing the trainer, delete the models.
"""

import json
from pathlib import Path
from statistics import mean

import numpy as np
import spacy
import torch
from harness.commands import codec, cost, evaluate, project, project_onto, train
from harness.tables import accuracy, interval, print_table, spread
from samples import HEADER, nli_pairs, read, write

from spacy_codec import formats
from spacy_codec.learn.network import Network, open_network
from spacy_codec.learn.training import Part, Stage, Training
from spacy_codec.pipeline.bias import ClassBias
from spacy_codec.settings import LABSE
from spacy_codec.text.tokens import blank_for_tagging
from spacy_codec.training.data import DataFile, DataReader
from spacy_codec.training.labelling import predictions
from spacy_codec.training.tagger import PIPE, fit

T5 = "--model", "google-t5/t5-small", "--beams", "1"
FLAN = "google/flan-t5-base"
NLI_PAIRS, NLI_STEPS, XNLI_PAIRS = 3000, 500, 900


def intents_and_slots(scores: dict) -> list[float]:
    return [scores["classes"]["accuracy"], scores["f1"], scores["exact_match"]["accuracy"]]


def with_means(rows: list[list]) -> list[list]:
    return [*rows, ["Mean", *map(mean, list(zip(*rows, strict=True))[1:])]]


def part(source: Path, output: Path, records: slice) -> Path:
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        formats.write(list(formats.read(source, "xx"))[records], output)
    return output


def pipeline_of(network: Network, langs: list[str]) -> spacy.Language:
    nlp = blank_for_tagging(langs)
    nlp.add_pipe("codec_tagger", PIPE).use(network)
    return nlp


def massive(data: Path, output: Path) -> None:
    """One model for four languages, from English labels projected onto human translations."""
    langs, given = ["de", "sw", "am", "ta"], data / "massive"
    english = given / "intents/en.train.jsonl"
    corpora = [
        project_onto(english, given / f"train/{lang}.txt", output / f"{lang}.spacy", lang)
        for lang in langs
    ]
    model = train(corpora, output / "model", ",".join(langs))
    rows = []
    for lang in langs:
        whole = given / f"intents/{lang}.dev.jsonl"
        second = part(whole, output / f"{lang}.second-half.jsonl", slice(1016, None))
        rows.append(
            [lang, *(x for y in (whole, second) for x in intents_and_slots(evaluate(model, y)))]
        )
    measures = ["Intents", "Slot F1", "Exact match"]
    print_table(
        [cost(model), *measures, *(f"{x}, second half" for x in measures)], with_means(rows)
    )


def injongo(data: Path, output: Path) -> None:
    """Intents and slots on native text, from English, unlabelled text and a little gold.

    The first three rows are one training, which is scored after each further source.
    """
    langs, given = ["amh", "swa", "yor", "zul"], data / "injongo"

    def files(role: str, name: str) -> list[DataFile]:
        return [DataFile(role, given / lang / name, lang) for lang in langs]

    english = [DataFile("corpus", given / "eng.train.jsonl", "en")]
    with_text = [*english, *files("text", "native.txt")]
    trainings = {
        "English": (english, "english.pt"),
        "English and `--text`": (with_text, "english.pt"),
        "The same and 200 gold sentences": (
            [*with_text, *files("gold", "few.jsonl")],
            "english.pt",
        ),
        "The gold sentences alone": (files("corpus", "few.jsonl"), "alone.pt"),
    }
    rows = []
    for number, (name, (own, checkpoint)) in enumerate(trainings.items()):
        if not (model := output / f"model{number}").exists():
            torch.manual_seed(0)
            network = open_network(LABSE)
            fit(network, DataReader(own).read()[0], checkpoint=output / checkpoint)
            pipeline_of(network, langs).to_disk(model)
        scores = [intents_and_slots(evaluate(model, given / x / "test.jsonl")) for x in langs]
        cells = (" / ".join(f"{x:.1f}" for x in own) for own in (*scores, np.mean(scores, 0)))
        rows.append([name, *cells])
    print_table(["Intents / slot F1 / exact match", *langs, "Mean"], rows)


def relx(data: Path, output: Path) -> None:
    """KBP37, with half of it translated into German and the other half into French."""
    given, corpora = data / "relations", []
    for number, lang in enumerate(("de", "fr")):
        half = part(given / "en.train.txt", output / f"en.{number}.spacy", slice(number, None, 2))
        corpora.append(project(half, output / f"{lang}.spacy", lang, *T5))
    model = train([*corpora, given / "en.train.txt"], output / "model", "de,fr")
    scores = {x: evaluate(model, given / f"{x}.test.txt")["relations"] for x in ("en", "de", "fr")}
    rows = [[lang, own["macro_f1"], own["f1"]] for lang, own in scores.items()]
    print_table([cost(model), "Mean F1 of the 18 relations", "Micro F1"], rows)


def xquad(data: Path, output: Path) -> None:
    """A part of SQuAD, with a quarter of its paragraphs translated into German."""
    english = data / "squad/train.json"
    squad = json.loads(english.read_bytes())
    for article in squad["data"]:
        article["paragraphs"] = article["paragraphs"][::4]
    output.mkdir(parents=True, exist_ok=True)
    (quarter := output / "quarter.json").write_text(json.dumps(squad))
    german = project(quarter, output / "de.spacy", "de", *T5)
    langs = ["de", "es", "hi", "th", "zh"]
    model = train([english, german], output / "model", ",".join(langs))
    scores = {x: evaluate(model, data / f"xquad/xquad.{x}.json")["answers"] for x in (*langs, "en")}
    *rows, last = ([lang, own["f1"], own["exact_match"]] for lang, own in scores.items())
    print_table([cost(model), "F1", "Exact match"], [*with_means(rows), last])


def xnli(data: Path, output: Path) -> None:
    """The comparison of Artetxe et al.: original, back-translated and translated MultiNLI."""
    write(original := output / "original.tsv", [HEADER, *nli_pairs(data)[:NLI_PAIRS]])
    whole = "--flagged", "keep"
    back = "backtranslate", original, output / "back.tsv", "--via", "de", "--back-model", FLAN
    corpora = {
        "Original": original,
        "Back-translated": codec(*back, *T5, *whole, output=output / "back.tsv"),
        "Translated": project(original, output / "de.tsv", "de", *T5, "--temperature", 0.5, *whole),
    }
    chosen = [3 * n + k for n in spread(range(830), XNLI_PAIRS // 3) for k in range(3)]
    tests: dict[str, list[Path]] = {"English": [], "Zero-shot": [], "Translate-test": []}
    for lang in ("en", "de", "es"):
        rows, path = read(data / f"xnli/dev-{lang}.tsv"), output / f"xnli.{lang}.tsv"
        write(path, [HEADER, *(rows[n] for n in chosen)])
        tests["English" if lang == "en" else "Zero-shot"].append(path)
        if lang != "en":
            options = "--from", lang, "--model", FLAN, "--beams", 1, *whole
            tests["Translate-test"].append(
                project(path, path.with_suffix(".en.tsv"), "en", *options)
            )
    premises, _, gold = zip(*read(tests["English"][0])[1:], strict=True)
    scores, rows = {}, []
    for name, corpus in corpora.items():
        lang = "de" if name == "Translated" else "en"
        nlp = _trained_for_fixed_steps(corpus, lang)
        for test, paths in tests.items():
            right = np.mean([_classes(nlp, path) == np.array(gold) for path in paths], 0)
            scores[name, test] = [accuracy(each, premises) for each in right]
        for corrected, title in enumerate((name, "&emsp;with bias correction")):
            pairs = [(scores[name, x][corrected], scores["Original", x][0]) for x in tests]
            rows.append([title, *(f"{a[0]:.1f}, {interval(a - b, '+')}" for a, b in pairs)])
    print_table(["Accuracy, and its gain", *tests], rows)


def _trained_for_fixed_steps(corpus: Path, lang: str) -> spacy.Language:
    """Train on the corpus without its English, and equally long for every corpus."""
    examples = DataReader([DataFile("corpus", corpus, lang)]).read()[0].corpus
    torch.manual_seed(0)
    network = open_network(LABSE)
    network.extend(network.schema.extended(examples))
    network.prepare_for_training("auto")
    stage = Stage("Corpus", lambda *_: [Part(examples)], 1, 0, min_steps=NLI_STEPS, max_subwords=0)
    checkpoint = corpus.with_suffix(".pt")
    Training(network, [stage], examples[:100], "the corpus itself", checkpoint=checkpoint).run()
    return pipeline_of(network, [lang])


def _classes(nlp: spacy.Language, path: Path) -> np.ndarray:
    """Return the predictions, and the same with each half corrected by the other half's bias."""
    docs = list(predictions(nlp, formats.read(path, "xx")))
    before, biases = [max(doc.cats, key=doc.cats.get) for doc in docs], [ClassBias(), ClassBias()]
    for half, bias in enumerate(biases):
        bias.fit(doc for n, doc in enumerate(docs) if n // 3 % 2 != half)
    corrected = (biases[n // 3 % 2](doc) for n, doc in enumerate(docs))
    return np.array([before, [max(doc.cats, key=doc.cats.get) for doc in corrected]])


def geneva(data: Path, output: Path) -> None:
    """Four of every five sentences are trained on, with their German translation."""
    lines = (data / "geneva/val.json").read_text("utf-8").splitlines(keepends=True)
    output.mkdir(parents=True, exist_ok=True)
    (test := output / "test.json").write_text("".join(lines[::5]), "utf-8")
    (english := output / "train.json").write_text(
        "".join(x for n, x in enumerate(lines) if n % 5), "utf-8"
    )
    model = train(
        [project(english, output / "de.spacy", "de", *T5), english], output / "model", "de"
    )
    given = {
        "Nothing": "none",
        "Triggers": "triggers",
        "Triggers and mentions": "triggers,mentions",
    }
    rows = []
    for name, groups in given.items():
        own = evaluate(model, test, "--given", groups)["arguments"]
        rows.append([name, own["precision"], own["recall"], own["f1"], own["gold"]])
    print_table([f"Given; {cost(model)}", "Precision", "Recall", "F1", "Arguments"], rows)


TABLES = [massive, injongo, relx, xquad, xnli, geneva]


def main(data: Path, output: Path, tables: list) -> None:
    for table in tables:
        table(data, output / table.__name__)
