"""Reading what a tagger is trained and scored on, and refusing what would mislead."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from spacy.tokens import Doc

from .. import formats, languages
from ..corpus.archive import Archive
from ..errors import CodecError, say
from ..formats.records import is_blank
from ..pipeline.examples import example_of, source_example
from ..pipeline.extensions import RESULT, projection_of
from ..projection.record import ANSWERS, FILTERED, Projection
from ..segment.words import squeezed
from ..tagger.examples import Example, labels_of
from ..tagger.recipe import Material
from ..translate.checks.faults import is_mostly_in

COMMON = 4  # A text of so few words may be in two files by chance,
CHANCE = 0.02  # and so may this share of the longer ones.


@dataclass(frozen=True, kw_only=True)
class Sources:
    corpora: Sequence[Path]
    lang: str
    text: Sequence[Path] = ()
    gold: Sequence[Path] = ()
    dev: Path | None = None
    test: Path | None = None
    labels: Collection[str] | None = None
    options: formats.Options = formats.DEFAULTS  # For the corpora.

    def roles(self) -> dict[Path, str]:
        named = {"corpus": self.corpora, "text": self.text, "gold": self.gold}
        held = {path: role for role, path in (("dev", self.dev), ("test", self.test)) if path}
        return {path: role for role, paths in named.items() for path in paths} | held

    def read(self) -> tuple[Material, list[Example]]:
        """And the test examples."""
        by_file = {path: list(self._corpus(path)) for path in self.corpora}
        for path, pairs in by_file.items():
            if not any(example.marks for example, _ in pairs):
                problem = "no spans to learn from" if pairs else "no labelled records"
                raise CodecError(
                    f"{path} has {problem}. Name a labelled corpus, such as what `spacy-codec "
                    "project` wrote. Unlabelled text goes after --text."
                )
        corpus = [example for pairs in by_file.values() for example, _ in pairs]
        sources = [source for pairs in by_file.values() for _, source in pairs if source]
        labels = self._labels(labels_of(corpus))
        corpus = _distinct(example.keeping(labels) for example in corpus)
        given = {example.words for example in corpus}
        sources = _distinct(x.only(labels) for x in sources if x.words not in given)
        judged = partial(self._judged, labels=labels, corpus=corpus)
        gold = _distinct(example for path in self.gold for example in judged(path, "--gold"))
        dev, test = judged(self.dev, "--dev"), judged(self.test, "--test")
        taught = [*corpus, *sources, *gold]
        _check_apart(taught, dev, self.dev, "--dev", "the training data")
        _check_apart([*taught, *dev], test, self.test, "--test", "the training data or --dev")
        held = {_key(example.words) for example in (*dev, *test)}
        text = list(dict.fromkeys(words for path in self.text for words in self._text(path, held)))
        return Material(corpus, sources, text, gold, dev), test

    def _records(
        self, path: Path, options: formats.Options
    ) -> Iterator[tuple[Doc, Projection | None]]:
        """Each with the projection that made it, if that is in the file or beside it."""
        archive, beside = Archive(path), {}
        if archive.path != path and formats.guess(path, options) != "spacy":
            projections = (projection_of(doc) for _, doc in archive.records())
            beside = {squeezed(each.target): each for each in projections}
        for doc in formats.read(path, self.lang, options):
            own = projection_of(doc) if doc.user_data.get(RESULT) else None
            projection = own or beside.get(squeezed(doc.text))
            yield doc, projection if not own or own.target == doc.text else None

    def _corpus(self, path: Path) -> Iterator[tuple[Example, Example | None]]:
        """Each record, with its source."""
        made_for = Archive(path).settings.get("target_lang", self.lang)
        if languages.short(made_for) != languages.short(self.lang):
            say(f"Warning: {path} is in {languages.name(made_for)}, but --lang is {self.lang}.")
        for doc, projection in self._records(path, self.options):
            if doc.text.strip() and not is_blank(doc):
                example = _without_answers(example_of(doc, projection))
                if projection and any(span.reason == FILTERED for span in projection.dropped):
                    # It was never sought, so any word that could be a name may be its translation.
                    names = (n for n, word in enumerate(example.words) if not word.islower())
                    example = example._replace(unknown=tuple(sorted({*example.unknown, *names})))
                source = None
                if projection and projection.source.strip():
                    source = _without_answers(source_example(projection))
                yield example, source

    def _labels(self, found: set[str]) -> set[str]:
        if absent := set(self.labels or ()) - found:
            raise CodecError(
                f"No span in the corpus has the label {_listed(absent)}, which --labels lists. "
                f"It has {_listed(found)}."
            )
        return set(self.labels or found)

    def _text(self, path: Path, held: set[str]) -> list[tuple[str, ...]]:
        docs = formats.read(path, self.lang, formats.Options(encoding=self.options.encoding))
        texts = filter(None, (example_of(doc).words for doc in docs))
        if kept := [words for words in texts if _key(words) not in held]:
            return kept
        but = " but what --dev or --test has" * bool(held)
        raise CodecError(f"{path} has no text{but}. Name another file, or leave out --text.")

    def _judged(
        self, path: Path | None, flag: str, labels: set[str], corpus: Sequence[Example]
    ) -> list[Example]:
        """What people labelled."""
        if not path:
            return []
        records = list(self._records(path, replace(self.options, format=None)))
        docs = [doc for doc, _ in records if not is_blank(doc)]
        guesses = [each for _, each in records if each]
        # In a file that a run wrote and nobody has edited, only reviewed labels are people's.
        if guesses and not Archive(path).is_edited:
            docs = [doc for doc, each in records if each and _is_approved(each)]
            if not docs:
                raise CodecError(
                    f"{path} holds a model's labels, which nobody has reviewed. Review them in "
                    f"its report and apply that with `correct`, or give {flag} your tool's export."
                )
            say(f"{path}: Only its reviewed records count as {flag}: {len(docs):,}.")
        examples = [_without_answers(example_of(doc)) for doc in docs if doc.text.strip()]
        found = labels_of(examples)
        if not found:
            raise CodecError(f"{path} has no labels, which {flag} needs. Plain text is for --text.")
        is_mixed = found - labels and flag == "--gold" and not self.labels
        if is_mixed or not found & labels:
            raise CodecError(
                f"{path} has the labels {_listed(found)}, but the "
                f"corpus teaches {_listed(labels)}. Make them agree, or name those that they "
                "share with --labels."
            )
        if found != labels and not (self.labels and labels <= found):
            say(
                f"Warning: {path} has the labels {_listed(found)}, and the tagger learns "
                f"{_listed(labels)}. To learn only those that they share, give --labels."
            )
        if languages.short(self.lang) != "en" and _is_english(examples) and not _is_english(corpus):
            raise CodecError(
                f"{path} is in English, but {flag} needs {languages.name(self.lang)}. Name another "
                f"file, or leave out {flag}. English sentences can be one more corpus."
            )
        return [x.only(labels) for x in examples]


def _is_english(examples: Sequence[Example]) -> bool:
    """Or a language that passes for it, as Nigerian Pidgin does. A few sentences show nothing."""
    texts = [" ".join(example.words) for example in examples[:50]]
    return len(texts) >= 10 and is_mostly_in(texts, "en")


def _is_approved(projection: Projection) -> bool:
    return all(sentence.is_approved for sentence in projection.sentences)


def _distinct(examples: Iterable[Example]) -> list[Example]:
    return list({(x.words, *(mark[:4] for mark in x.marks)): x for x in examples}.values())


def _without_answers(example: Example) -> Example:
    """They depend on a question, which a tagger is not given."""
    return example._replace(marks=tuple(x for x in example.marks if not x.group.endswith(ANSWERS)))


def _check_apart(
    taught: list[Example], held: Sequence[Example], path: Path | None, flag: str, what: str
) -> None:
    known = {_key(example.words) for example in taught}
    shared = [x for x in held if _key(x.words) in known]
    telling = [x for x in shared if len(x.words) > COMMON]
    if len(telling) > CHANCE * len(held) or len(shared) > len(held) / 2:
        raise CodecError(
            f"{len(shared):,} of the {len(held):,} records of {path} are also in {what}, such as "
            f"{' '.join((telling or shared)[0].words)!r:.80}. Its scores would be too high. Take "
            f"them out of one of the two, or leave out {flag}."
        )
    if shared:
        say(f"Warning: {len(shared):,} of the {len(held):,} records of {path} are also in {what}.")


def _key(words: Iterable[str]) -> str:
    return "".join(words).casefold()


def _listed(labels: Iterable[str]) -> str:
    return ", ".join(sorted(labels))
