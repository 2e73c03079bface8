"""From a trained pipeline to one that needs no torch, with a measure of what that changed."""

import shutil
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from pathlib import Path
from typing import Any, cast

import spacy
import srsly
from spacy.language import Language
from spacy.tokens import Doc

from .. import __version__, formats, progress
from ..errors import CodecError, log
from ..files.writing import digest, files_under, replacing, resolve_output
from ..learn import scoring
from ..learn.examples import Example
from ..learn.exporting import export_full, export_small
from ..learn.predictor import Predictor
from ..learn.runtime import Files
from ..learn.student import Shape
from ..pipeline.inference import FACTORY, ExportedTagger
from ..pipeline.prediction import read_doc
from ..pipeline.tagger import TrainedTagger
from . import bundle, provenance
from .data import LANG, DataFile, gold_docs
from .labelling import given_groups, language_of, without_labels
from .tagger import PIPE, scores_on

Json = dict[str, Any]

KIND = "exported pipeline"  # What the output is called in messages and in the ledger of outputs.
MOST_WORDS = 600_000  # Of text. LaBSE reads so many in about four minutes on two cores.
HELD_OUT, MOST_HELD_OUT = 0.1, 10_000  # A share of the records, and a number of words.
FEWEST_HELD_OUT, FEWEST_RECORDS = 20, 50
# A student's disagreement with its teacher falls about as this power of the amount of text.
LEARNING_EXPONENT = 0.25


@dataclass(frozen=True)
class Export:
    """What to export from, and how.

    teacher: The pipeline that `train` wrote. A full export uses up its network.
    student: The shape of the student to distil, or None to export the teacher's own network.
    effort: Multiplies the most text that is read, and a student's steps of training.
    """

    teacher: Language
    text: Sequence[Path] = ()
    test: Sequence[Path] = ()
    student: Shape | None = None
    min_agreement: float = 0
    effort: float = 1
    seed: int = 0
    options: formats.Options = formats.DEFAULTS

    @property
    def tagger(self) -> TrainedTagger:
        if not isinstance(pipe := dict(self.teacher.pipeline).get(PIPE), TrainedTagger):
            raise CodecError(
                f"{self.teacher.path} is not a model that `spacy-codec train` wrote, as its "
                f"component {PIPE!r} is no codec_tagger. Name the folder that `train` wrote."
            )
        return pipe

    @property
    def langs(self) -> list[str]:
        return self.teacher.meta.get("spacy_codec", {}).get("lang", self.teacher.lang).split(",")

    def write(self, output: Path) -> Json:
        """Write the exported pipeline, and return its meta."""
        self._check(output := resolve_output(output))
        text_files, test_files = self._files("text", self.text), self._files("test", self.test)
        checksums = {file: digest(file.path) for file in (*text_files, *test_files)}
        # `spacy package --code` leaves this behind, and it would pass for the user's own work.
        if (output / PIPE / bundle.LOADER).is_file():
            shutil.rmtree(output / PIPE / "__pycache__", ignore_errors=True)
        inputs = [*(file.path for file in checksums), *filter(None, [self.teacher.path])]
        with replacing(output, KIND, *inputs) as draft:
            gold = {file: self._gold(file) for file in test_files}
            texts, held_out = self._read(text_files, [x for docs in gold.values() for x in docs])
            wanted = _predictions(self.tagger.predictor, [example for _, example in held_out])
            before = {file: scores_on(self.teacher, docs, None) for file, docs in gold.items()}
            (nlp := self._pipeline(self._network(texts))).to_disk(draft)
            # A copy reads the texts, as a pipeline saves every word that it has seen.
            copy = spacy.load(draft)
            exported = cast(ExportedTagger, copy.get_pipe(PIPE))
            facts: Json = {"version": __version__, "kind": "small" if self.student else "full"}
            facts["words"] = _count_words(texts)
            found = exported.predictor([example for _, example in held_out])
            facts["agreement"] = _agreement(found, wanted, exported.schema.tasks)
            self._check_agreement(facts["agreement"], facts["words"], len(held_out))
            after = {file: scores_on(copy, docs, None) for file, docs in gold.items()}
            timed = [text for text, _ in held_out] or [
                x.text for docs in gold.values() for x in docs
            ]
            facts |= {"held_out": len(held_out), "speed": _speed(copy, timed)}
            facts["bytes"] = sum(file.stat().st_size for file in files_under(draft))
            nlp.meta |= self._meta(exported, facts, checksums, before, after)
            srsly.write_json(draft / "meta.json", nlp.meta)
        return nlp.meta

    def _check(self, output: Path) -> None:
        """Refuse what cannot be exported, and say what will be left out."""
        tasks = self.tagger.schema.tasks.keys()
        if output.is_file():
            raise CodecError(f"{output} is a file. The last argument is the folder to write.")
        if self.student and not self.text:
            raise CodecError(
                "--small needs text to learn from. Name the corpus, and any other text in the "
                "language, each after --text."
            )
        lost: list[str] = [
            task for task in ("relations", "answers") if self.student and task in tasks
        ]
        if len(lost) == len(tasks):
            raise CodecError(
                "A small model learns only spans and classes, and this model has neither. "
                "Leave out --small."
            )
        lost += [f"component {name}" for name in self.teacher.component_names if name != PIPE]
        lost += ["gazetteer"] if self.tagger.network.gazetteer else []
        if lost:
            log(f"Warning: The export leaves out the model's {' and '.join(lost)}.")

    def _files(self, role: str, paths: Sequence[Path]) -> list[DataFile]:
        """Return the files, with each language in place of `{lang}`."""
        named = (Path(str(path).replace(LANG, lang)) for path in paths for lang in self.langs)
        files = [DataFile(role, x, language_of(self.teacher, x)) for x in dict.fromkeys(named)]
        if absent := next((file.path for file in files if not file.path.exists()), None):
            raise CodecError(f"{absent}: There is no such file. Check the path.")
        return files

    def _gold(self, file: DataFile) -> list[Doc]:
        if not (docs := gold_docs(file, self.options)):
            raise CodecError(
                f"{file.path} has no labels, which --test needs. Plain text is for --text."
            )
        return docs

    def _read(
        self, files: Sequence[DataFile], gold: Sequence[Doc]
    ) -> tuple[list[Example], list[tuple[str, Example]]]:
        """Return the files' distinct records that are not in `gold`, in two parts.

        The second part is held out, and has each example with its text.
        """
        found: dict[bytes, tuple[str, Example]] = {}
        scored = set(map(_key, gold))
        for file in files:
            docs = formats.read(file.path, file.lang, self.options)
            own = {_key(doc): (doc.text, self._example(doc, file.lang)) for doc in docs}
            if not (own := {key: x for key, x in own.items() if x[1].words and key not in scored}):
                but = " but what --test has" if scored else ""
                raise CodecError(f"{file.path} has no text{but}. Name another file after --text.")
            found |= own
        if self.student and len(found) < FEWEST_RECORDS:
            raise CodecError(
                f"--text has {len(found):,} different records, and --small needs at least "
                f"{FEWEST_RECORDS}. A few thousand sentences, one a line, are a fair start."
            )
        records = [found[key] for key in sorted(found)]  # The order is random but repeatable.
        examples = [example for _, example in records]
        fitting = len(_first_words(examples, MOST_HELD_OUT))
        spared = max(FEWEST_HELD_OUT, min(fitting, int(HELD_OUT * len(examples))))
        texts = _first_words(examples[spared:], self.effort * MOST_WORDS)
        if spared + len(texts) < len(examples):
            log(f"A random {len(texts):,} records of --text are used. A higher --effort uses more.")
        return texts, records[:spared]

    def _example(self, doc: Doc, lang: str) -> Example:
        """Return a record as the teacher would be given it."""
        given = () if self.student else given_groups(self.teacher, doc)
        read = read_doc(without_labels(doc, self.teacher, given), self.tagger.schema)
        return read.located.example._replace(lang=lang)

    def _network(self, texts: Sequence[Example]) -> Files:
        network = self.tagger.network
        if not self.student:
            return export_full(network, self.langs, texts)
        taught = _predictions(self.tagger.predictor, texts)
        return export_small(network, self.langs, taught, self.student, self.effort, self.seed)

    def _pipeline(self, files: Files) -> Language:
        """Return a new pipeline with the teacher's tokenizer, and none of the words it has seen."""
        config = {"nlp": {"tokenizer": self.teacher.config["nlp"]["tokenizer"]}}
        nlp = spacy.blank(str(self.teacher.lang), config=config)
        rules = cast(Any, self.teacher.tokenizer).to_bytes(exclude=["vocab"])
        cast(Any, nlp.tokenizer).from_bytes(rules)
        cast(ExportedTagger, nlp.add_pipe(FACTORY, PIPE)).use({**files, **bundle.bundled_code()})
        return nlp

    def _check_agreement(self, agreement: dict[str, float], words: int, held_out: int) -> None:
        if self.student and not agreement:
            raise CodecError(
                f"The model finds nothing in the {held_out:,} held-out records of --text, so a "
                "small model cannot be checked. Give text of the kind that it was trained on."
            )
        task = min(agreement, key=agreement.__getitem__, default=None)
        if task is None or agreement[task] >= self.min_agreement:
            return
        remedy = "Give more --text, from which its subwords are chosen."
        if self.student:
            excess = (100 - agreement[task]) / (100 - self.min_agreement)
            times = max(excess ** (1 / LEARNING_EXPONENT), 2)
            remedy = (
                f"It learned from {words:,} words, and probably needs {times:,.0f} times as many "
                "or more. Give more --text, leave out --small, or accept a lower --min-agreement."
            )
        raise CodecError(
            f"The export is not written, as it agrees badly with the model: its "
            f"{provenance.MEASURES[task]} against the model's own labels is {agreement[task]:.1f} "
            f"on {held_out:,} held-out records, and --min-agreement is {self.min_agreement:g}. "
            + remedy
        )

    def _meta(
        self,
        exported: ExportedTagger,
        facts: Json,
        checksums: dict[DataFile, str],
        before: dict[DataFile, Json],
        after: dict[DataFile, Json],
    ) -> Json:
        """Return the teacher's provenance, with the export's own scores in place of its scores."""
        taught = self.teacher.meta
        inherited = taught.get("spacy_codec", {}) | {"tasks": exported.schema.tasks}
        rescored = provenance.describe(self.langs, self.tagger.schema, before, checksums, {})
        tested = (rescored if before else taught).get("spacy_codec", {}).get("tested", [])
        inherited["export"] = facts | {"teacher_tested": tested}
        meta = provenance.describe(self.langs, exported.schema, after, checksums, inherited)
        meta |= {key: taught[key] for key in ("version", "author", "email", "url", "license")}
        own_sources = [
            {"name": file.path.resolve().name, "role": f"the export's {file.role}", "sha256": value}
            for file, value in checksums.items()
        ]
        return meta | {
            "name": f"{taught['name']}_{facts['kind']}",
            "sources": [*taught.get("sources", ()), *own_sources],
            "requirements": bundle.REQUIREMENTS,
        }


def _key(doc: Doc) -> bytes:
    """Return a hash of a record's texts without case and spaces, by which duplicates are found."""
    texts = "".join([doc.text, *(doc._.codec_fields or {}).values()])
    return blake2b(ascii("".join(texts.casefold().split())).encode(), digest_size=16).digest()


def _count_words(examples: Sequence[Example]) -> int:
    return sum(len(example.words) for example in examples)


def _first_words(examples: Sequence[Example], most: float) -> list[Example]:
    """Return the first examples, up to the one with which they have `most` words."""
    totals = accumulate((len(example.words) for example in examples), initial=0)
    return [example for example, before in zip(examples, totals, strict=False) if before < most]


def _predictions(predictor: Predictor, examples: Sequence[Example]) -> list[Example]:
    predicted: list[Example] = []
    with progress.bar("Reading the text", len(examples), delay=5):
        for start in range(0, len(examples), 2000):
            batch = examples[start : start + 2000]
            with progress.step(len(batch), len(batch)):
                predicted += predictor(batch)
    return predicted


def _agreement(
    predicted: Sequence[Example], wanted: Sequence[Example], learned: Collection[str]
) -> dict[str, float]:
    """Return the `learned` tasks' usual measures, with the teacher's predictions as the gold."""
    counts: scoring.Counts = Counter()
    for own, teachers in zip(predicted, wanted, strict=True):
        counts.update(scoring.compare(scoring.annotation_of(own), scoring.annotation_of(teachers)))
    tasks = [*learned, scoring.ARGUMENTS] if scoring.RELATIONS in learned else learned
    scores = scoring.main_scores(counts)
    return {task: round(scores[task], 1) for task in tasks if task in scores}


def _speed(nlp: Language, texts: Sequence[str]) -> int | None:
    """Return the tokens a second from raw text to Docs, if there is any text."""
    start = time.perf_counter()
    tokens = sum(map(len, nlp.pipe(texts[:500])))
    return round(tokens / (time.perf_counter() - start)) if tokens else None
