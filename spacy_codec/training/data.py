"""Reading what a model is trained and scored on, and refusing what would mislead."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import Doc

from .. import formats, languages
from ..errors import CodecError, log
from ..formats import unreviewed
from ..formats.classes import classes_of
from ..formats.records import is_blank
from ..learn.examples import ENDS, ENTS, Example, LabelSet, label_set, with_label_set
from ..learn.recipe import TrainingData
from ..pipeline.examples import example_of, source_example
from ..pipeline.extensions import RESULT, projection_of
from ..records.record import FILTERED, Projection
from ..runner.store import ProjectionStore
from ..text.words import squeezed
from ..translate.checks.quality import is_mostly_in

LANG = "{lang}"
# A text of up to `SHORT` words, such as a dateline or a command, may be in two files by chance.
# So may longer ones, if they are at most the share `CHANCE` of the test file.
SHORT, CHANCE = 8, 0.1


class DataFile(NamedTuple):
    role: str  # corpus, text, gold, dev or test.
    path: Path
    lang: str

    @property
    def flag(self) -> str:
        return f"--{self.role}"


class FileRecord(NamedTuple):
    doc: Doc
    projection: Projection | None  # The one that made it, if that is in the file or beside it.


def data_files(
    role: str,
    paths: Sequence[Path],
    langs: Sequence[str],
    options: formats.Options = formats.DEFAULTS,
) -> list[DataFile]:
    """Give each file its language: by `{lang}`, the run that wrote it, its name or its order.

    Failing those, a corpus may be English, which is told by its text.
    """
    files = []
    for number, path in enumerate(paths):
        if LANG in str(path):
            files += [DataFile(role, Path(str(path).replace(LANG, lang)), lang) for lang in langs]
        elif len(langs) == 1 or not path.exists():
            files.append(DataFile(role, path, langs[0]))
        elif lang := language_named(path, [*langs, "en"] if role == "corpus" else langs):
            files.append(DataFile(role, path, lang))
        elif len(paths) == len(langs):
            files.append(DataFile(role, path, langs[number]))
        elif role == "corpus" and _is_english_file(path, options):
            files.append(DataFile(role, path, "en"))
        else:
            raise CodecError(
                f"Cannot tell which of {', '.join(langs)} {path} is in. Put its code in its name, "
                f"as in {path.stem}.{langs[0]}{path.suffix}, or give a file for each, in order."
            )
    if absent := next((file.path for file in files if not file.path.exists()), None):
        raise CodecError(f"{absent}: There is no such file. Check the path.")
    return list(dict.fromkeys(files))


def _is_english_file(path: Path, options: formats.Options) -> bool:
    return _is_english([example_of(doc) for doc in islice(formats.read(path, "xx", options), 50)])


def language_named(path: Path, langs: Sequence[str]) -> str | None:
    """Return the language of the run that wrote a file, or the one whose code is in its name."""
    if made_for := ProjectionStore(path).language():
        same = (lang for lang in langs if languages.short(lang) == languages.short(made_for))
        return next(same, made_for)
    spellings = {x.lower(): lang for lang in langs for x in (lang, languages.short(lang))}
    spellings |= {languages.parse(lang).to_alpha3(): lang for lang in langs}
    for part in reversed(path.parts[-2:]):
        words = {*part.lower().split("."), *re.split(r"[\W_]+", part.lower())}
        if len(named := {spellings[word] for word in words & spellings.keys()}) == 1:
            return named.pop()
    return None


@dataclass(frozen=True)
class DataReader:
    """Reads the files of one training, and checks them against each other.

    labels: The span labels to learn, if not all.
    options: How to read the files. Its `format` applies only to the corpora.
    """

    files: Sequence[DataFile]
    labels: Collection[str] | None = None
    options: formats.Options = formats.DEFAULTS
    # Filled by `read`: the models that made each corpus, as its records name them.
    models: dict[DataFile, list[Mapping[str, str]]] = field(default_factory=dict)

    def of_role(self, role: str) -> list[DataFile]:
        return [file for file in self.files if file.role == role]

    def read(self) -> tuple[TrainingData, dict[DataFile, list[Doc]]]:
        """Return the training data, and the Docs of each file that the model is to be scored on."""
        corpora = [self._corpus(file) for file in self.of_role("corpus")]
        found = {label for own, _ in corpora for _, label in own[0].labels.spans}
        if absent := set(self.labels or ()) - found:
            raise CodecError(
                f"No span in the corpus has the label {_listed(absent)}, which --labels lists. "
                f"It has {_listed(found)}."
            )
        corpus = _distinct(
            example for own, _ in corpora for example in self._filtered(own, masking=True)
        )
        given = {example.words for example in corpus}
        sources = (example for _, own in corpora for example in self._filtered(own))
        source = _distinct(example for example in sources if example.words not in given)
        labelled_files = (file for file in self.files if file.role in ("gold", "dev", "test"))
        docs = {file: self._reviewed(file) for file in labelled_files}
        examples = {file: self._checked(file, own, corpus) for file, own in docs.items()}
        gold, dev, test = (
            [example for file in self.of_role(role) for example in examples[file]]
            for role in ("gold", "dev", "test")
        )
        taught = [*corpus, *source, *gold]
        for file in self.of_role("dev"):
            _check_overlap(taught, examples[file], file, "the training data")
        for file in self.of_role("test"):
            _check_overlap([*taught, *dev], examples[file], file, "the training data or --dev")
        scored = {_key(example) for example in (*dev, *test)}
        texts = (self._text(file, scored, label_set(taught)) for file in self.of_role("text"))
        text = _distinct_texts(chain.from_iterable(texts))
        tests = {file: docs[file] for file in self.of_role("test") or self.of_role("dev")}
        return TrainingData(corpus, source, text, _distinct(gold), dev), tests

    def _corpus(self, file: DataFile) -> tuple[list[Example], list[Example]]:
        """Return a corpus's examples, and those of the texts that it was translated from."""
        made_for = ProjectionStore(file.path).settings.get("target_lang", file.lang)
        if languages.short(made_for) != languages.short(file.lang):
            language = languages.name(made_for)
            log(f"Warning: {file.path} is in {language}, but --lang is {file.lang}.")
        examples, sources = [], []
        credits: dict[str, Mapping[str, str]] = {}
        for doc, projection in records_of(file, self.options):
            if not (doc.text.strip() and is_labelled(doc)):
                continue
            example = labelled_example(doc, file.lang, projection)
            if projection:
                credits |= {model["name"]: model for model in projection.models}
            if projection and projection.source.strip():
                example = example._replace(origin=squeezed(projection.source))
                source = _as_in_file(source_example(projection, example), doc)
                sources.append(source._replace(lang=projection.source_lang, origin=example.origin))
            if projection and any(span.reason == FILTERED for span in projection.dropped):
                # A span that `project --labels` left out was never projected, so any word that
                # could be a name may be its translation.
                names = (n for n, word in enumerate(example.words) if not word.islower())
                example = example._replace(masked=tuple(sorted({*example.masked, *names})))
            examples.append(example)
        self.models[file] = list(credits.values())
        examples = _completed(examples, file)
        if not _has_labels(examples):
            problem = "no spans or other labels to learn" if examples else "no labelled records"
            raise CodecError(
                f"{file.path} has {problem}. Name a labelled corpus, such as what `spacy-codec "
                "project` wrote. Unlabelled text goes after --text."
            )
        if not sources and _is_english(examples):
            examples = [example._replace(lang="en") for example in examples]
        return examples, with_label_set(sources) if _has_labels(sources) else []

    def _filtered(self, examples: Sequence[Example], masking: bool = False) -> Iterator[Example]:
        """Leave out the spans that `labels` does not list.

        masking: Whether their words become unannotated, as they must in a translation, where
            "Dutch" may have become a place's name.
        """
        if not (self.labels and examples):
            return iter(examples)
        types = examples[0].labels.spans
        kept = frozenset((group, label) for group, label in types if label in self.labels)
        return (_with_span_types(example, kept, masking) for example in examples)

    def _text(self, file: DataFile, scored: set[str], taught: LabelSet) -> list[Example]:
        """Return a file's texts, less those whose `_key` is in `scored`.

        A text keeps the labels that were projected onto it, as far as the corpus teaches them too.
        """
        plain, projected = [], []
        for doc, projection in records_of(file, formats.Options(encoding=self.options.encoding)):
            if projection and projection.source.strip() and is_labelled(doc):
                projected.append(labelled_example(doc, file.lang, projection))
            else:
                plain.append(example_of(doc).unlabelled()._replace(lang=file.lang))
        projected = _completed(projected, file)
        found = label_set(projected).spans
        if found and taught.spans and found.isdisjoint(taught.spans):
            names = (_listed({label for _, label in types}) for types in (found, taught.spans))
            log(
                "Warning: {} has the labels {}, but the corpus teaches {}.".format(
                    file.path, *names
                )
            )
        shared = (_with_span_types(text, found & taught.spans, masking=True) for text in projected)
        if kept := [text for text in (*plain, *shared) if text.words and _key(text) not in scored]:
            return kept
        but = " but what --dev or --test has" if scored else ""
        raise CodecError(f"{file.path} has no text{but}. Name another file, or leave out --text.")

    def _reviewed(self, file: DataFile) -> list[Doc]:
        return gold_docs(file, replace(self.options, format=None))

    def _checked(
        self, file: DataFile, docs: Iterable[Doc], corpus: Sequence[Example]
    ) -> list[Example]:
        """Return a file of gold labels as examples, if it suits the corpus."""
        examples = _completed([labelled_example(doc, file.lang) for doc in docs], file)
        if not _has_labels(examples):
            raise CodecError(
                f"{file.path} has no labels, which {file.flag} needs. Plain text is for --text."
            )
        _check_labels(examples[0].labels, label_set(corpus), file, bool(self.labels))
        own_corpus = [example for example in corpus if example.lang == file.lang]
        is_foreign = languages.short(file.lang) != "en" and own_corpus
        if is_foreign and _is_english(examples) and not _is_english(own_corpus):
            raise CodecError(
                f"{file.path} is in English, but {file.flag} needs {languages.name(file.lang)}. "
                f"Name another file, or leave out {file.flag}. English can be one more corpus."
            )
        return list(self._filtered(examples))


def records_of(file: DataFile, options: formats.Options) -> Iterator[FileRecord]:
    """Yield a file's records, each with the projection that made it, if that is known."""
    store, beside = ProjectionStore(file.path), {}
    if store.path != file.path and formats.guess(file.path, options) != "spacy":
        # A record that was written with a mark says by itself whether it is still a guess.
        docs = (doc for _, doc in store.records() if not unreviewed.has_mark(doc))
        beside = {squeezed(doc.text): projection_of(doc) for doc in docs}
    for doc in formats.read(file.path, file.lang, options):
        own = projection_of(doc) if doc.user_data.get(RESULT) else None
        projection = own or beside.get(squeezed(doc.text))
        yield FileRecord(doc, projection if not own or own.target == doc.text else None)


def gold_docs(file: DataFile, options: formats.Options) -> list[Doc]:
    """Return the records that people labelled or reviewed, and none that a model only guessed."""
    records = [record for record in records_of(file, options) if record.doc.text.strip()]
    is_guess = [not options.suggestions and unreviewed.is_unreviewed(*record) for record in records]
    docs = [doc for (doc, _), guessed in zip(records, is_guess, strict=True) if not guessed]
    docs = list(filter(is_labelled, docs))
    remedy = "If a person has read them all, add --suggestions."
    has_labels = any(doc.ents or any(doc.spans.values()) or classes_of(doc) for doc in docs)
    if not has_labels and (any(is_guess) or any(unreviewed.has_mark(doc) for doc, _ in records)):
        raise CodecError(
            f"{file.path} holds a model's labels, which nobody has reviewed. Review them in its "
            f"report and apply that with `correct`, or name your tool's export. {remedy}"
        )
    if any(is_guess):
        log(
            f"{file.path}: Only the {len(docs):,} records that were changed or accepted count as "
            f"{file.flag}. The other {sum(is_guess):,} are as a model labelled them. {remedy}"
        )
    return docs


def is_labelled(doc: Doc) -> bool:
    return not is_blank(doc) or classes_of(doc) is not None


def labelled_example(doc: Doc, lang: str, projection: Projection | None = None) -> Example:
    """Return a file's record as an example, with the classes and given spans of its format."""
    example, classes = _as_in_file(example_of(doc, projection), doc), classes_of(doc)
    # A record with an empty list of classes has none of them. `_completed` says which those are.
    classes = {"": 0.0} if classes == {} else classes or {}
    return example._replace(classes=classes, lang=lang, origin=squeezed(doc.text))


def _as_in_file(example: Example, doc: Doc) -> Example:
    """Move the entities to `ENDS` if the file, like TACRED, marks only a relation's two spans."""
    if not formats.has_only_relation_ends(doc):
        return example
    spans = (span._replace(group=ENDS) if span.group == ENTS else span for span in example.spans)
    return example._replace(spans=tuple(spans))


def _with_span_types(example: Example, kept: frozenset[tuple[str, str]], masking: bool) -> Example:
    """Return the example without other spans than the `kept` ones, whose words may be masked."""
    unwanted = {span for span in example.spans if span.type not in kept and span.group != ENDS}
    masked = {*example.masked, *(word for span in unwanted if masking for word in span.words)}
    example = example.with_spans(lambda span: span not in unwanted)
    return example._replace(
        masked=tuple(sorted(masked)), labels=example.labels._replace(spans=kept)
    )


def _completed(examples: Sequence[Example], file: DataFile) -> list[Example]:
    """Return one file's examples with its label set. An empty class list becomes all zeros."""
    names = {name for example in examples for name in example.classes} - {""}
    if len(names) > max(len(examples) / 2, 1000):
        raise CodecError(
            f"{file.path} has {len(names):,} classes in {len(examples):,} records, such as "
            f"{min(names)!r:.40}, so that field holds no labels. Rename or remove it."
        )
    none = dict.fromkeys(sorted(names), 0.0)
    return with_label_set(x._replace(classes=none) if "" in x.classes else x for x in examples)


def _has_labels(examples: Sequence[Example]) -> bool:
    questions = (question for example in examples for question in example.questions)
    return any(label_set(examples)) or any(question.answers for question in questions)


def _check_labels(own: LabelSet, taught: LabelSet, file: DataFile, is_filtered: bool) -> None:
    """Refuse a file that shares no label of a task with the corpus, or gold with new span labels.

    Both usually mean that the two name their labels differently. Other new labels get a warning.
    """
    tasks = {
        "labels": [{label for _, label in each.spans} for each in (own, taught)],
        "classes": [set(each.classes) for each in (own, taught)],
        "relations": [{label for _, label in each.relations} for each in (own, taught)],
    }
    for name, (found, known) in tasks.items():
        new = found - known if known and not (is_filtered and name == "labels") else set()
        is_mixed = new and file.role == "gold" and name == "labels"
        if is_mixed or (found and known and not found & known):
            remedy = ", or name those that they share with --labels" if name == "labels" else ""
            raise CodecError(
                f"{file.path} has the {name} {_listed(found)}, but the corpus teaches "
                f"{_listed(known)}. Make them agree{remedy}."
            )
        if new:
            log(f"Warning: {file.path} has the {name} {_listed(new)}, which the corpus lacks.")


def _is_english(examples: Sequence[Example]) -> bool:
    """Return whether they are in English, or pass for it as Nigerian Pidgin does."""
    texts = [" ".join(example.words) for example in examples[:50]]
    return len(texts) >= 10 and is_mostly_in(texts, "en")


def _distinct(examples: Iterable[Example]) -> list[Example]:
    def content(example: Example) -> tuple:
        spans, classes = tuple(span[:4] for span in example.spans), tuple(example.classes.items())
        return example.words, example.pair, example.questions, example.relations, spans, classes

    return list({content(example): example for example in examples}.values())


def _is_annotated(text: Example) -> bool:
    """Return whether a teacher has read the text, even if it found no span there."""
    return any(text.labels) or any(question.answers for question in text.questions)


def _distinct_texts(texts: Iterable[Example]) -> list[Example]:
    """Return each text once, and with a teacher's labels if any copy of it has them."""
    texts = _distinct(texts)
    annotated = {_key(text) for text in texts if _is_annotated(text)}
    return [text for text in texts if _is_annotated(text) or _key(text) not in annotated]


def _check_overlap(
    taught: Sequence[Example], scored: Sequence[Example], file: DataFile, what: str
) -> None:
    """Refuse a dev or test file that overlaps `taught` by more than chance, and warn of less."""
    known = set(map(_key, taught))
    shared = [example for example in scored if _key(example) in known]
    long_shared = [example for example in shared if len(example.words) > SHORT]
    overlap = f"{len(shared):,} of the {len(scored):,} records of {file.path} are also in {what}"
    if len(long_shared) > CHANCE * len(scored) or len(shared) > len(scored) / 2:
        raise CodecError(
            f"{overlap}, such as {' '.join((long_shared or shared)[0].words)!r:.80}. Its scores "
            f"would be too high. Take them out of one of the two, or leave out {file.flag}."
        )
    if shared:
        log(f"Warning: {overlap}.")


def _key(example: Example) -> str:
    """Return an example's text without case and spaces, by which duplicates are found."""
    return "".join(example.words + example.pair).casefold()


def _listed(labels: Iterable[str]) -> str:
    return ", ".join(sorted(labels))
