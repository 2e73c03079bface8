"""Every setting, declared once. Factory parameters and command-line flags are made from these."""

import re
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cache, partial
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from . import credentials, languages
from .errors import CodecError

NLLB = "facebook/nllb-200-distilled-600M"
LABSE = "sentence-transformers/LaBSE"
MBERT = "google-bert/bert-base-multilingual-cased"
ALIGNERS = ["lexicon", "encoder", "model"]  # The values of `evidence`, the cheapest first.
_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[!-~]*)?", re.IGNORECASE)


class Section(StrEnum):
    """The headings under which a command's help lists its options, in order."""

    MAIN = "Main options"
    FILTERS = "Choosing and filtering spans"
    TRANSLATION = "Translation"
    PROJECTION = "Alignment and projection"
    INPUT = "Input"
    OUTPUT = "Output"
    RUNNING = "Hardware and long runs"


class Help(NamedTuple):
    """Marks a setting as an option of the commands, and describes it."""

    section: Section
    text: str
    metavar: str = "NAME"


# Each of these makes the `Help` for an option of one section.
_filters = partial(Help, Section.FILTERS)
_translation = partial(Help, Section.TRANSLATION)
_projection = partial(Help, Section.PROJECTION)
_running = partial(Help, Section.RUNNING)


PositiveInt = Annotated[int, Field(ge=1)]
NonNegativeInt = Annotated[int, Field(ge=0)]
NonNegative = Annotated[float, Field(ge=0)]
Policy = Literal["mark", "drop", "keep"]


@dataclass(frozen=True, kw_only=True)
class LatticeConfig:
    pool: PositiveInt = 6  # The most candidates of a span whose markers are scored.
    prune: NonNegative = 0.01  # The least probability of such a candidate.
    sure: NonNegative = 0.95  # The probability above which no further aligner runs for a span.
    decline: NonNegative = 0.5  # Drop a span that is likelier than this to have no counterpart.
    second_pass: bool = True  # Whether a run ends with corpus-level rescoring.


@dataclass(frozen=True, kw_only=True)
class PaperConfig:
    prune: bool = True  # Section 3.2, with the thresholds and window of appendix A.1.
    alpha1: NonNegative = 0.5
    alpha2: NonNegative = 0.1
    window: NonNegativeInt = 5
    k: PositiveInt = 5
    delta: NonNegativeInt | None = 5  # Equation 8. None is equation 6's exact bound.
    batch: PositiveInt = 16
    beam: NonNegativeInt | None = None  # Appendix E, in place of branch and bound.
    rerank: bool = True  # Section 3.4.
    filter: bool | None = None  # Appendix A.3. None filters unless the translation was supplied.
    min_similarity: NonNegative = 0.5
    min_span_score: float = -5.0


@dataclass(frozen=True, kw_only=True)
class MarkersConfig:
    min_similarity: NonNegative = 0.5


@dataclass(frozen=True, kw_only=True)
class AlignConfig:
    encoder: str | None = None  # It overrides the `encoder` setting. The default is mBERT.
    layer: NonNegativeInt = 8
    rounds: PositiveInt = 2  # 1 is SimAlign's Argmax; more is its Itermax.
    gap: NonNegativeInt = 2  # Unaligned words that a span may bridge.


@dataclass(frozen=True, kw_only=True)
class PromptConfig:
    model: str | None = None  # The server's model, if not the one that translates.


@dataclass(frozen=True, kw_only=True)
class TranslatorConfig:
    prompt: str | None = None  # For a chat model, with {text}, {source}, {target} and {context}.
    options: dict[str, Any] = field(default_factory=dict)  # Further fields of a server's requests.
    context: NonNegativeInt = (
        2  # The preceding sentences that a translator is given, if it takes them.
    )
    concurrency: PositiveInt = 8
    timeout: Annotated[float, Field(ge=0.001)] = 120.0  # Seconds.
    retries: NonNegativeInt = 5
    batch: PositiveInt = 50  # The most texts that a function is given at a time.


RATE_LIMIT_KEYS = ("concurrency", "timeout", "retries", "batch")  # They do not affect results.
# Each method's defaults, which `method_config` changes.
METHODS: dict[str, Any] = {
    "lattice": LatticeConfig(),
    "paper": PaperConfig(),
    "exact": PaperConfig(prune=False, delta=None),
    "beam": PaperConfig(prune=False, beam=16, rerank=False),
    "markers": MarkersConfig(),
    "align": AlignConfig(),
    "match": None,
    "prompt": PromptConfig(),
}
MethodName = Literal["lattice", "paper", "exact", "beam", "markers", "align", "match", "prompt"]
Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]
DEFAULT_MIN_SCORE = 0.25  # For the method `lattice`. docs/results.md shows the trade-off.
SERVER_PREFIX = "openai:"  # Starts a `translator` that is a model on a server.
NO_TRANSLATOR = "none"  # The `translator` that leaves alone what `translations` lacks.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a projection, validated when they are made. See docs/component.md."""

    target_lang: str = "de"
    source_lang: str | None = None
    model: Annotated[str, Help(Section.MAIN, "The translation model's hub name or folder.")] = NLLB
    translator: Annotated[
        str | None, _translation("Translate with another model, openai:MODEL, or a function.")
    ] = None
    translator_url: Annotated[str | None, _translation("The server for openai:MODEL.", "URL")] = (
        None
    )
    translator_config: Annotated[
        dict[str, Any],
        _translation("Its prompt, options, context, concurrency, timeout, retries, batch.", "JSON"),
    ] = field(default_factory=dict)
    code: Annotated[str | None, _translation("Python code that registers functions.", "FILE")] = (
        None
    )
    translations: Annotated[
        str | None, _translation("Finished translations: a table, XLIFF or TMX.", "FILE")
    ] = None
    keep: Annotated[
        list[str], _translation("Labels whose text is copied, not translated.", "LIST")
    ] = field(default_factory=list)
    glossary: Annotated[
        str | None, _translation("Terms and their required translations.", "FILE")
    ] = None
    tokenizer: Annotated[str | None, _translation("The base tokenizer of a fine-tuned model.")] = (
        None
    )
    method: Annotated[MethodName, _projection("The projection method.")] = "lattice"
    method_config: Annotated[dict[str, Any], _projection("The method's own settings.", "JSON")] = (
        field(default_factory=dict)
    )
    evidence: Annotated[
        list[str] | str,
        _projection("The aligners: auto, or some of model,encoder,lexicon.", "LIST"),
    ] = "auto"
    encoder: Annotated[str | None, _projection("A multilingual encoder's hub name or folder.")] = (
        None
    )
    lexicon: Annotated[str | None, _projection("A saved statistical aligner.", "FILE")] = None
    trim: Annotated[bool, _projection("Strip leading function words from projected spans.")] = False
    word_links: Annotated[
        bool | None, _projection("Store doc._.codec_alignment now, not when it is first read.")
    ] = False
    output: Literal["source", "target"] = "source"
    device: Annotated[str, _running("auto, cpu, cuda, cuda:1 or mps.")] = "auto"
    precision: Annotated[Precision, _running("The models' numeric precision.")] = "auto"
    spans: Annotated[list[str] | None, _filters("Project only these span groups.", "LIST")] = None
    rename: Annotated[dict[str, str], _filters("Rename labels: PERSON=PER,GPE=LOC.", "LIST")] = (
        field(default_factory=dict)
    )
    labels: Annotated[
        list[str] | None, _filters("Project only these labels, after renaming.", "LIST")
    ] = None
    min_score: Annotated[
        float | None,
        Field(ge=0, le=1),
        _filters(f"Drop spans of lower confidence. [default: {DEFAULT_MIN_SCORE}]", "X"),
    ] = None
    weights: Annotated[str | None, _projection("Ranker weights from `calibrate`.", "FILE")] = None
    beams: Annotated[int, Field(ge=1, le=64), _translation("The beam size.", "N")] = 4
    temperature: Annotated[
        float, Field(ge=0, le=10), _translation("Above 0, sample translations.", "X")
    ] = 0.0
    seed: Annotated[int, _translation("The seed for sampling.", "N")] = 0
    joint: Annotated[bool, _translation("Translate a record's fields as one text.")] = False
    batch_size: Annotated[
        PositiveInt, _running("Records in a batch. Lower it if memory is short.", "N")
    ] = 256
    incomplete: Literal["auto", Policy] = "auto"
    flagged: Policy = "drop"

    def __post_init__(self) -> None:
        _validate(type(self), vars(self))
        _validate_part(METHODS[self.method], self.method_config, f"The method {self.method!r}")
        _validate_part(TranslatorConfig(), self.translator_config, "`translator_config`")
        prompt = self.translator_options.prompt
        if prompt is not None and "{text}" not in prompt:
            raise CodecError("The prompt has no place for the sentence. Put {text} in it.")
        self._check_server()
        self._check_secrets()
        known = ALIGNERS if self.explicit_aligners else ["auto"]
        if not self.requested_aligners or set(self.requested_aligners) - set(known):
            raise CodecError(
                f"evidence cannot be {self.evidence!r}. "
                f"Give auto, or some of {', '.join(ALIGNERS)}."
            )
        if self.explicit_aligners and self.method != "lattice":
            raise CodecError(f"The method {self.method!r} takes no evidence. Use 'lattice'.")
        if self.lexicon and "lexicon" not in self.aligners:
            raise CodecError("The lexicon would not be used. Use 'lattice', with it as evidence.")
        if self.joint and self.method == "markers":
            raise CodecError("The method 'markers' cannot translate jointly. Use another method.")
        if self.method == "markers" and (self.keep or self.glossary or self.translations):
            raise CodecError(
                "The method 'markers' writes its own translation, so it takes no `keep`, "
                "`glossary` or `translations`. Use another method."
            )
        if self.translator == NO_TRANSLATOR and not self.translations:
            raise CodecError("The translator 'none' needs `translations`. Give that file too.")
        if self.joint and self.translations:
            raise CodecError("`translations` holds single sentences. Leave out `joint`.")
        if self.source_lang in ("xx", "mul"):
            raise CodecError("This pipeline has no one language. Set `source_lang`, such as 'en'.")
        for code in self.lang_pair:
            languages.parse(code)

    def _check_server(self) -> None:
        """Check the server's model and URL. Settings are saved, so the URL may hold no secret."""
        url = self.translator_url
        if self.translator == SERVER_PREFIX:
            raise CodecError(f"The translator names no model. Write it as {SERVER_PREFIX}MODEL.")
        if self.method == "prompt" and not self.prompt_model:
            raise CodecError(
                f"The method 'prompt' needs a model on a server. "
                f"Give --translator {SERVER_PREFIX}MODEL, "
                """or --method-config '{"model": "MODEL"}'."""
            )
        if url and not (self.server_model or self.prompt_model):
            raise CodecError(
                f"translator_url is for --translator {SERVER_PREFIX}MODEL. Give that too."
            )
        if url and re.search("[@?#]", url):
            raise CodecError(
                "translator_url may hold no user, password or query, as it is saved with the "
                "results. Put the key in the environment variable OPENAI_API_KEY."
            )
        if (self.server_model or self.prompt_model) and not _URL.fullmatch(url or ""):
            raise CodecError(
                f"{SERVER_PREFIX}{self.server_model or self.prompt_model} needs its server's "
                "address, such as --translator-url http://127.0.0.1:8080/v1 "
                "(in Python, `translator_url`)."
            )

    def _check_secrets(self) -> None:
        """Refuse secrets, since spaCy saves a pipeline's config exactly as it was given."""
        for name in credentials.secret_options(self.translator_options.options):
            raise CodecError(
                f"The option {name!r} in `translator_config` seems to hold a secret, and would be "
                'saved with the pipeline. Put it in the environment, and give {"env": "ITS_NAME"}. '
                "The server's own key goes in OPENAI_API_KEY."
            )
        for name, value in vars(self).items():
            if credentials.holds_secret(str(value)):
                raise CodecError(
                    f"`{name}` holds a secret, and is saved with the results. Remove it."
                )

    @property
    def score_threshold(self) -> float:
        """The least confidence of a projected span. Only `lattice` has one by default."""
        default = DEFAULT_MIN_SCORE if self.method == "lattice" else 0.0
        return default if self.min_score is None else self.min_score

    @property
    def server_model(self) -> str:
        """The name of the server's model that translates, or an empty string."""
        name = self.translator or ""
        return name.removeprefix(SERVER_PREFIX) if name.startswith(SERVER_PREFIX) else ""

    @property
    def prompt_model(self) -> str:
        """The name of the server's model that the method `prompt` uses, or an empty string."""
        return (self.config.model or self.server_model) if self.method == "prompt" else ""

    @property
    def translator_options(self) -> TranslatorConfig:
        return TranslatorConfig(**self.translator_config)

    @property
    def model_translates(self) -> bool:
        """Whether `model` is the translator, and not only an aligner."""
        return not (self.translator or self.translations)

    @property
    def lang_pair(self) -> tuple[str, str]:
        """The source and the target language."""
        return self.source_lang or "en", self.target_lang

    @property
    def requested_aligners(self) -> list[str]:
        """The `evidence` setting as a list."""
        names = self.evidence.split(",") if isinstance(self.evidence, str) else self.evidence
        return [str(name).strip() for name in names]

    @property
    def explicit_aligners(self) -> bool:
        """Whether `evidence` names its aligners, so that each of them must load."""
        return self.requested_aligners != ["auto"]

    @property
    def aligners(self) -> list[str]:
        """The aligners that may be used, the cheapest first."""
        allowed = self.requested_aligners if self.explicit_aligners else ALIGNERS
        return [name for name in ALIGNERS if name in allowed and self.method == "lattice"]

    @property
    def config(self) -> Any:
        """The method's own settings."""
        defaults = METHODS[self.method]
        return defaults and type(defaults)(**vars(defaults) | self.method_config)

    def with_method(self, method: MethodName, evidence: list[str] | str = "auto") -> "Settings":
        """Return settings with the same translator, but another projection method."""
        url = self.translator_url if self.server_model else None
        unused: dict[str, Any] = {"method_config": {}, "lexicon": None, "translator_url": url}
        return replace(self, method=method, evidence=evidence, **unused)

    def renamed(self, label: str) -> str:
        return self.rename.get(label, label)

    def includes_label(self, label: str) -> bool:
        """Return whether spans with this source label are to be projected."""
        return self.labels is None or self.renamed(label) in self.labels

    def copies_label(self, label: str) -> bool:
        """Return whether `keep` lists a label, by its old name or its new one."""
        is_listed = label in self.keep or self.renamed(label) in self.keep
        return is_listed and self.includes_label(label)


def declared() -> dict[str, tuple[Any, tuple[str, ...], Help | None]]:
    """Return each setting's type, its choices if it is one of a few strings, and its help."""
    found = {}
    for setting in fields(Settings):
        is_annotated = get_origin(setting.type) is Annotated
        kind, *notes = get_args(setting.type) if is_annotated else [setting.type]
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        helps = (note for note in notes if isinstance(note, Help))
        found[setting.name] = str if choices else kind, choices, next(helps, None)
    return found


def _validate_part(defaults: Any, values: dict[str, Any], owner: str) -> None:
    """Check a nested config's keys and values against the dataclass of its defaults."""
    known = vars(defaults) if defaults else {}
    for key in values.keys() - known.keys():
        if owner == "`translator_config`" and credentials.secret_options({key: str(values[key])}):
            raise CodecError(f"{owner} takes no {key!r}. Put the server's key in OPENAI_API_KEY.")
        raise CodecError(f"{owner} has no setting {key!r}. It has {', '.join(known) or 'none'}.")
    if defaults:
        _validate(type(defaults), values)


def _validate(owner: Any, values: dict[str, Any]) -> None:
    """Check values against the types of a dataclass's fields, with a plain error message."""
    for name, value in values.items():
        try:
            _adapter(owner, name).validate_python(value, strict=True)
        except ValidationError as error:
            remedy = error.errors()[0]["msg"].replace("Input should be", "It must be")
            raise CodecError(f"{name} cannot be {value!r}. {remedy}.") from None


@cache
def _adapter(owner: Any, name: str) -> TypeAdapter:
    return TypeAdapter(owner.__annotations__[name])
