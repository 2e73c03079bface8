"""The paper's translate-train, on CoNLL-2003's published machine translations and MasakhaNER 2.0.

Each tagger's weights and scores are kept in the output folder, so a run can be stopped and started
again, or shared out by --languages. After changing the recipe, name a new folder.
"""

import json
import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import mean

from harness.caching import cached
from harness.steps import LABELS
from harness.tables import print_table, spread

from spacy_codec import formats
from spacy_codec.corpus import Input, Output, ProjectJob, Task, run
from spacy_codec.pipeline.examples import example_of
from spacy_codec.settings import LABSE, Settings
from spacy_codec.tagger import recipe
from spacy_codec.tagger.choosing import most_informative
from spacy_codec.tagger.examples import Example
from spacy_codec.tagger.fitting import Pacing
from spacy_codec.tagger.network import TagNetwork
from spacy_codec.tagger.recipe import Material, Stage, Training, stages_for
from spacy_codec.training.material import Sources

ROWS = {
    "english": "English only",
    "peer": "T-Projection's labels, plain",
    "align": "Word alignment's labels, plain",
    "plain": "Our labels, plain",
    "partial": "With unknown words, confidences and no prefixes",
    "source": "And the English",
    "taught": "And `--text`: self-training and local names",
    "recipe": "And the gazetteer: **the recipe**",
    "gold": "The recipe with 100 gold sentences",
    "chosen": "The same, with 100 that `choose` picks of the 1,000",
    "alone100": "100 gold sentences alone",
    "alone1000": "1,000 gold sentences alone",
}
METHODS = {
    "lattice": {"evidence": "lexicon,encoder", "method_config": {"second_pass": False}},
    "align": {"method": "align"},
}
# The rows that go on from another's weights.
FOLLOWS = {"taught": "source", "recipe": "taught", "gold": "taught", "chosen": "taught"}
ALONE = Pacing(epochs=4, least=100, most=1000)


@dataclass
class Language:
    data: Path
    output: Path
    lang: str
    encoder: str
    seed: int

    def read(self, path: Path) -> list[Example]:
        def examples() -> list[Example]:
            return list(map(example_of, formats.read(path, self.lang)))

        return plain(cached(self.output / self.lang / f"{path.stem}.examples", examples))

    def given(self, name: str) -> list[Example]:
        return self.read(self.data / self.lang / f"{name}.conll")

    def projected(self, method: str) -> Path:
        if not (path := self.output / self.lang / f"{method}.spacy").exists():
            onto = Input(self.data / self.lang / "translated.conll", self.lang)
            job = ProjectJob(Settings(target_lang=self.lang, **METHODS[method]))
            run([Task(job, Input(self.data / "en.conll", "en", onto=onto), Output(path))])
        return path

    @cached_property
    def ours(self) -> Material:
        text = self.data / self.lang / "native.txt"
        sources = Sources(
            corpora=[self.projected("lattice")], lang=self.lang, text=[text], labels=LABELS
        )
        return cached(self.output / self.lang / "material", lambda: sources.read()[0])

    def stages(self, row: str) -> list[Stage]:
        def only(examples: list[Example], pacing: Pacing = recipe.CORPUS) -> list[Stage]:
            """With as many steps as the recipe's first stage, unless they are gold."""
            pacing = pacing if pacing is ALONE else replace(pacing, least=pacing.most)
            return [Stage(row, lambda *_: examples, pacing)]

        def chosen() -> list[Example]:
            texts = [example.words for example in self.given("few")]
            tagged = self.network("recipe").snapshot().tag(texts)
            return [self.given("few")[n] for n in most_informative(texts, tagged, 100)]

        return {
            "english": lambda: only(self.read(self.data / "en.conll")),
            "peer": lambda: only(self.given("translated")),
            "align": lambda: only(self.read(self.projected("align"))),
            "plain": lambda: only(self.read(self.projected("lattice"))),
            "partial": lambda: only(self.ours.corpus),
            "source": lambda: stages_for(replace(self.ours, text=())),
            "taught": lambda: stages_for(self.ours),
            "recipe": lambda: stages_for(self.ours),
            "gold": lambda: stages_for(replace(self.ours, gold=spread(self.given("few"), 100))),
            "chosen": lambda: stages_for(replace(self.ours, gold=chosen())),
            "alone100": lambda: only(spread(self.given("few"), 100), ALONE),
            "alone1000": lambda: only(self.given("few"), ALONE),
        }[row]()

    def path(self, row: str, suffix: str) -> Path:
        return self.output / self.lang / f"{row}.{self.seed}.{suffix}"

    def network(self, row: str) -> TagNetwork:
        checkpoint = self.path(row, "pt")
        if row == "english":
            checkpoint = self.output / checkpoint.name
        if row in FOLLOWS and not checkpoint.exists():
            if not self.path(FOLLOWS[row], "done").exists():
                self.network(FOLLOWS[row])
            shutil.copy(self.path(FOLLOWS[row], "pt"), checkpoint)
        stages = self.stages(row)
        network = recipe.new_network(Material(self.given("few")), self.encoder, "auto", self.seed)
        Training(network, stages, seed=self.seed, checkpoint=checkpoint).run()
        self.path(row, "done").touch()
        if FOLLOWS.get(row) == "taught":
            path = self.path(row, "gazetteer")
            network.gazetteer = cached(path, lambda: recipe.gazetteer_of(network, self.ours.text))
        return network

    def score(self, row: str, split: str) -> float:
        if not (path := self.path(row, f"{split}.json")).exists():
            started = time.monotonic()
            scores = recipe.evaluate(self.network(row), self.given(split))
            path.write_text(json.dumps(scores | {"seconds": time.monotonic() - started}))
        return 100 * json.loads(path.read_text())["f"]


def plain(examples: list[Example]) -> list[Example]:
    """As a usual trainer takes them: each span counts in full, and all other words are `O`."""
    return [
        Example(words, tuple(x._replace(score=1.0) for x in marks if x.label in LABELS))
        for words, marks, _ in examples
    ]


def main(
    data: Path,
    output: Path,
    languages: str = "hau,swa,yor,zul",
    rows: str = ",".join(ROWS),
    split: str = "test",
    encoder: str = LABSE,
    seed: int = 0,
) -> None:
    each = [Language(data / "conll-mt", output, x, encoder, seed) for x in languages.split(",")]
    scores = {ROWS[row]: [x.score(row, split) for x in each] for row in rows.split(",")}
    table = [[name, *found, mean(found)] for name, found in scores.items()]
    print_table([f"F1 on {split}", *languages.split(","), "Mean"], table)
