"""The steps that jobs are made of. Each takes a shard, and returns it with something added."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CodecError
from ..formats.classes import rename_classes
from ..formats.records import record_of
from ..pipeline import packing, user_data
from ..pipeline.annotator import Annotator
from ..pipeline.bias import is_exclusive
from ..pipeline.extensions import INPUTS
from ..pipeline.hf import describe_pipeline, load_pipeline
from ..pipeline.projector import Projector
from ..pipeline.spans import mentions_of, relations_of, set_relations
from ..records.chain import compose
from ..records.record import ENTS, FAILED
from ..records.relations import among
from ..settings import Settings
from ..text.tokens import make_doc, new_vocab, renewing, tokenize
from .shards import Result, Shard

# Shards keep every sentence and span. They are filtered on writing, so a new policy costs no work.
UNFILTERED: dict[str, Any] = {"incomplete": "keep", "flagged": "keep", "min_score": 0}
_pipeline = renewing(load_pipeline)  # One copy serves the jobs of all target languages.


class Step:
    """One step of a job. It is pickled to the workers before it has loaded any model."""

    component: Projector | Annotator | None = None  # What translates and projects, if anything.
    needs_docs = False  # Whether it reads the shard's `docbin`.
    projections = 0  # How many times it projects each record, for the progress bar.

    def load(self, translating: bool) -> dict[str, Any]:
        """Load the models, unless they are loaded, and describe them for the manifest.

        translating: Whether some of the input is known to come without a translation.
        """
        raise NotImplementedError

    def __call__(self, shard: Shard) -> Shard:
        raise NotImplementedError

    def filtered(self, result: Result, flagged: str) -> Result:
        """Return one of its results without anything else that the `flagged` policy rules out."""
        return result


class Tag(Step):
    """Finds the input's spans with a spaCy pipeline, or with a Hugging Face model."""

    needs_docs = True

    def __init__(self, nlp: str, settings: Settings) -> None:
        self.name, self.settings = nlp, settings

    @property
    def nlp(self) -> Language:
        return _pipeline(self.name, self.settings.lang_pair[0], self.settings.device)

    def load(self, translating: bool) -> dict[str, Any]:
        return {"nlp": describe_pipeline(self.nlp)}

    def __call__(self, shard: Shard) -> Shard:
        tagged = shard.tagged or self._tag(shard.docbin)
        docs = list(packing.unpack_into(new_vocab(shard.lang), tagged))
        for doc, own in zip(docs, packing.user_data_in(shard.docbin), strict=True):
            doc.user_data = own | doc.user_data
        numbered = [(each.number, doc) for each, doc in zip(shard.inputs, docs, strict=True)]
        inputs = Shard.from_docs(numbered, self.settings.spans, with_docbin=False).inputs
        return replace(shard, inputs=inputs, tagged=tagged)

    def _tag(self, docbin: bytes) -> bytes:
        """Return the tagged Docs as a DocBin, with only the user data that the pipeline changed.

        The rest of the user data includes a supplied translation, which differs by language.
        """
        nlp, tagged = self.nlp, []
        # A trained pipeline looks for its vectors and labels in the Doc's own vocabulary.
        docs = nlp.pipe(packing.unpack_into(nlp.vocab, docbin))
        for before, doc in zip(packing.user_data_in(docbin), docs, strict=True):
            after = {key: doc.user_data[key] for key in INPUTS if key in doc.user_data}
            doc.user_data = {key: value for key, value in after.items() if value != before.get(key)}
            tagged.append(doc)
        return packing.pack(tagged)


class Project(Step):
    """Translates the input records that have no translation, and projects their spans."""

    component: Projector
    projections = 1

    def __init__(self, settings: Settings) -> None:
        self.component = Projector(replace(settings, **UNFILTERED))

    def load(self, translating: bool) -> dict[str, Any]:
        self.component.prepare(translating)
        return self.component.describe()

    def __call__(self, shard: Shard) -> Shard:
        projections = self.component.pipe_records(each.record for each in shard.inputs)
        passed_through = packing.values_in(b"".join(x.passed_through for x in shard.inputs))
        results = []
        for source, projection in zip(shard.inputs, projections, strict=True):
            cats, data = next(passed_through)
            user_data.restate_language(data, projection)
            rename_classes(data.get(user_data.RECORD, {}), self.component.settings.rename)
            results.append(Result(source.number, projection, cats, data))
        return replace(shard, results=results)


class ProjectBack(Project):
    """Projects the results of `Project` back into the input's language: back-translation."""

    def __init__(self, settings: Settings, has_own_model: bool) -> None:
        super().__init__(settings)
        self.has_own_model = has_own_model

    def load(self, translating: bool) -> dict[str, Any]:
        try:
            models = super().load(translating=True)
        except CodecError as error:
            error.add_note("--back-model names a model for the way back alone.")
            raise
        own = models.keys() & {"model", "revision"} if self.has_own_model else ()
        return {f"back_{key}": models[key] for key in sorted(own)}

    def __call__(self, shard: Shard) -> Shard:
        pivots = [(result.number, result.to_doc()) for result in shard.results]
        groups = self.component.settings.spans
        back = super().__call__(Shard.from_docs(pivots, groups, with_docbin=False))
        results = [
            second.revised(compose(first.projection, second.projection))
            for first, second in zip(shard.results, back.results, strict=True)
        ]
        return replace(shard, results=results)


class Annotate(Step):
    """Labels the input's own Docs through a pivot language: translate-test."""

    component: Annotator
    needs_docs = True
    projections = 2

    def __init__(self, nlp: str, settings: Settings, given: Collection[str]) -> None:
        self.component = Annotator(nlp, replace(settings, **UNFILTERED), list(given))

    def load(self, translating: bool) -> dict[str, Any]:
        self._use_current_pipeline()
        self.component.prepare(translating=True)
        return self.component.describe()

    def __call__(self, shard: Shard) -> Shard:
        self._use_current_pipeline()
        docs = map(self._without_labels, packing.unpack_into(new_vocab(shard.lang), shard.docbin))
        results = []
        for source, doc in zip(shard.inputs, self.component.pipe(docs), strict=True):
            if is_exclusive(doc.cats):
                record, best = record_of(doc), max(doc.cats, key=doc.cats.__getitem__)
                meta = {**record.get("meta", {}), "prediction": best}
                doc._.codec_record = {**record, "meta": meta}
            results.append(Result.from_doc(source.number, doc))
        return replace(shard, results=results)

    def filtered(self, result: Result, flagged: str) -> Result:
        """Take away the classes that were predicted from a failed translation."""
        has_failed = any(flag.reason in FAILED for flag in result.projection.flags)
        if result.cats and has_failed and flagged != "keep":
            doc = result.to_doc()
            doc.cats.clear()
            record_of(doc).get("meta", {}).pop("prediction", None)
        return result

    def _use_current_pipeline(self) -> None:
        annotator, settings = self.component, self.component.settings
        annotator.nlp = _pipeline(annotator.pipeline, settings.lang_pair[0], settings.device)

    def _without_labels(self, doc: Doc) -> Doc:
        """Return the Doc without its file's labels, or the token splits that were made for them."""
        given = self.component.given
        if record_of(doc).get("untokenized") and not given:
            tokens = tokenize(doc.text, self.component.settings.target_lang)
            doc, labelled = make_doc(doc.vocab, doc.text, tokens), doc
            doc.user_data.update(labelled.user_data)
        if ENTS not in given:
            doc.set_ents([], default="missing")
        for name in set(doc.spans) - set(given):
            del doc.spans[name]
        doc.cats = {}
        if doc._.codec_relations:
            set_relations(doc, among(relations_of(doc), {span.id for span in mentions_of(doc)}))
        return doc
