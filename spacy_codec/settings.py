"""Every setting, once. The factories' parameters and the commands' options are made from these."""

import re
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from . import credentials, languages
from .errors import CodecError

NLLB = "facebook/nllb-200-distilled-600M"
LABSE = "sentence-transformers/LaBSE"
MBERT = "google-bert/bert-base-multilingual-cased"
ALIGNERS = ["lexicon", "encoder", "model"]  # Of evidence, the cheapest first.
_URL = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[!-~]*)?", re.IGNORECASE)


class Help(NamedTuple):
    """Makes a setting an option of the commands."""

    text: str
    metavar: str = "NAME"


Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]
Policy = Literal["mark", "drop", "keep"]


@dataclass(frozen=True, kw_only=True)
class LatticeConfig:
    pool: Count = 6  # The most candidates that a span may have,
    prune: Amount = 0.01  # none of them less likely than this.
    sure: Amount = 0.95  # A span needs no further evidence once one place is likelier than this.
    decline: Amount = 0.5  # Drop a span that is likelier than this to have no counterpart.
    second_pass: bool = True  # Whether a run then judges its entities by each other.


@dataclass(frozen=True, kw_only=True)
class PaperConfig:
    prune: bool = True  # Section 3.2, with the thresholds and window of appendix A.1.
    alpha1: Amount = 0.5
    alpha2: Amount = 0.1
    window: Whole = 5
    k: Count = 5
    delta: Whole | None = 5  # Equation 8. None is equation 6's exact bound.
    batch: Count = 16
    beam: Whole | None = None  # Appendix E, in place of branch and bound.
    rerank: bool = True  # Section 3.4.
    filter: bool | None = None  # Appendix A.3. None filters unless the translation was supplied.
    min_similarity: Amount = 0.5
    min_span_score: float = -5.0


@dataclass(frozen=True, kw_only=True)
class MarkersConfig:
    min_similarity: Amount = 0.5


@dataclass(frozen=True, kw_only=True)
class AlignConfig:
    encoder: str | None = None  # In place of the `encoder` setting, or else mBERT.
    layer: Whole = 8
    rounds: Count = 2  # 1 is SimAlign's Argmax; more is its Itermax.
    gap: Whole = 2  # Unaligned words that a span may bridge.


@dataclass(frozen=True, kw_only=True)
class PromptConfig:
    model: str | None = None  # On the server, in place of the one that translates.


@dataclass(frozen=True, kw_only=True)
class TranslatorConfig:
    prompt: str | None = None  # For a chat model, with {text}, {source}, {target} and {context}.
    options: dict[str, Any] = field(default_factory=dict)  # Further fields of a server's requests.
    context: Whole = 2  # Sentences before each that a translator is shown, if it can use them.
    concurrency: Count = 8
    timeout: Annotated[float, Field(ge=0.001)] = 120.0  # Seconds.
    retries: Whole = 5
    batch: Count = 50  # The most texts that a function is given at a time.


RATE_LIMIT_KEYS = ("concurrency", "timeout", "retries", "batch")  # These do not decide the result.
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
DEFAULT_MIN_SCORE = (
    0.25  # The confidence below which `lattice` is not believed: see docs/results.md.
)
SERVER_PREFIX = "openai:"  # Before a `translator` that is a model on a server.
NO_TRANSLATOR = "none"  # The `translator` that does not translate what `translations` lacks.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/component.md explains each."""

    target_lang: str = "de"
    source_lang: str | None = None
    model: Annotated[str, Help("Hub name or folder.")] = NLLB
    translator: Annotated[
        str | None, Help("Another model, openai:MODEL, or a registered function.")
    ] = None
    translator_url: Annotated[str | None, Help("The server for openai:MODEL.", "URL")] = None
    translator_config: Annotated[
        dict[str, Any],
        Help("Its prompt, options, context, concurrency, timeout, retries, batch.", "JSON"),
    ] = field(default_factory=dict)
    code: Annotated[str | None, Help("Python code that registers functions.", "FILE")] = None
    translations: Annotated[
        str | None, Help("Finished translations: a table, XLIFF or TMX.", "FILE")
    ] = None
    keep: Annotated[list[str], Help("Labels whose text is copied, not translated.", "LIST")] = (
        field(default_factory=list)
    )
    glossary: Annotated[str | None, Help("Terms and their required translations.", "FILE")] = None
    tokenizer: Annotated[str | None, Help("The base tokenizer of a fine-tuned model.")] = None
    method: Annotated[MethodName, Help("How to place the spans.")] = "lattice"
    method_config: Annotated[dict[str, Any], Help("The method's own settings.", "JSON")] = field(
        default_factory=dict
    )
    evidence: Annotated[
        list[str] | str, Help("What `lattice` goes by: auto, or of model,encoder,lexicon.", "LIST")
    ] = "auto"
    encoder: Annotated[str | None, Help("A multilingual encoder's hub name or folder.")] = None
    lexicon: Annotated[str | None, Help("A saved lexicon.", "FILE")] = None
    trim: Annotated[bool, Help("Strip leading function words from the placed spans.")] = False
    word_links: Annotated[
        bool | None, Help("Store doc._.codec_alignment now, not when it is first read.")
    ] = False
    output: Literal["source", "target"] = "source"
    device: Annotated[str, Help("auto, cpu, cuda, cuda:1 or mps.")] = "auto"
    precision: Annotated[Precision, Help("The type of the model's numbers.")] = "auto"
    spans: Annotated[list[str] | None, Help("Project only these span groups.", "LIST")] = None
    rename: Annotated[dict[str, str], Help("New labels: PERSON=PER,GPE=LOC.", "LIST")] = field(
        default_factory=dict
    )
    labels: Annotated[list[str] | None, Help("Keep only these, after renaming.", "LIST")] = None
    min_score: Annotated[
        float | None,
        Field(ge=0, le=1),
        Help(f"Drop spans of lower confidence. [default: {DEFAULT_MIN_SCORE}]", "X"),
    ] = None
    weights: Annotated[str | None, Help("Calibrated ranker weights.", "FILE")] = None
    beams: Annotated[int, Field(ge=1, le=64), Help("Beams to translate with.", "N")] = 4
    temperature: Annotated[
        float, Field(ge=0, le=10), Help("Above 0, sample translations.", "X")
    ] = 0.0
    seed: Annotated[int, Help("The seed for sampling.", "N")] = 0
    joint: Annotated[bool, Help("Translate a record's fields together, not apart.")] = False
    batch_size: Annotated[Count, Help("Lower it if memory is short.", "N")] = 256
    incomplete: Literal["auto", Policy] = "auto"
    flagged: Policy = "drop"

    def __post_init__(self) -> None:
        _validate(type(self), vars(self))
        _validate_part(METHODS[self.method], self.method_config, f"The method {self.method!r}")
        _validate_part(TranslatorConfig(), self.translator_config, "`translator_config`")
        if (
            self.translator_options.prompt is not None
            and "{text}" not in self.translator_options.prompt
        ):
            raise CodecError("The prompt has no place for the sentence. Put {text} in it.")
        self._check_server()
        self._check_secrets()
        if not self.requested_aligners or set(self.requested_aligners) - set(
            ALIGNERS if self.explicit_aligners else ["auto"]
        ):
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
        """Settings are saved, and errors are logged, so neither may hold a URL with a secret."""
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
        """A pipeline's config is saved as it was given, so nothing could take a secret out."""
        for name in credentials.secret_options(self.translator_options.options):
            raise CodecError(
                f"The option {name!r} in `translator_config` seems to hold a secret, and would be "
                'saved with the pipeline. Put it in the environment, and give {"env": "ITS_NAME"}. '
                "The server's own key goes in OPENAI_API_KEY."
            )
        for name in (name for name, x in vars(self).items() if credentials.holds_secret(str(x))):
            raise CodecError(f"`{name}` holds a secret, and is saved with the results. Remove it.")

    @property
    def score_threshold(self) -> float:
        """The least confidence of a placed span. The other methods' scores only rank."""
        usual = DEFAULT_MIN_SCORE if self.method == "lattice" else 0.0
        return usual if self.min_score is None else self.min_score

    @property
    def server_model(self) -> str:
        """The server's model that translates, if one does."""
        name = self.translator or ""
        return name.removeprefix(SERVER_PREFIX) if name.startswith(SERVER_PREFIX) else ""

    @property
    def prompt_model(self) -> str:
        """The server's model that the method `prompt` asks."""
        return (self.config.model or self.server_model) if self.method == "prompt" else ""

    @property
    def translator_options(self) -> TranslatorConfig:
        return TranslatorConfig(**self.translator_config)

    @property
    def model_translates(self) -> bool:
        """Whether `model` is needed for more than placing spans."""
        return not (self.translator or self.translations)

    @property
    def lang_pair(self) -> tuple[str, str]:
        """The source and the target language."""
        return self.source_lang or "en", self.target_lang

    @property
    def requested_aligners(self) -> list[str]:
        names = self.evidence.split(",") if isinstance(self.evidence, str) else self.evidence
        return [str(name).strip() for name in names]

    @property
    def explicit_aligners(self) -> bool:
        """Whether the sources of evidence were named, so that none may be done without."""
        return self.requested_aligners != ["auto"]

    @property
    def aligners(self) -> list[str]:
        """The evidence that may be used, the cheapest first."""
        allowed = self.requested_aligners if self.explicit_aligners else ALIGNERS
        return [name for name in ALIGNERS if name in allowed and self.method == "lattice"]

    @property
    def config(self) -> Any:
        """The method's own settings."""
        defaults = METHODS[self.method]
        return defaults and type(defaults)(**vars(defaults) | self.method_config)

    def with_method(self, method: MethodName, evidence: list[str] | str = "auto") -> "Settings":
        """The same translator, with another way of placing spans."""
        url = self.translator_url if self.server_model else None
        unused: dict[str, Any] = {"method_config": {}, "lexicon": None, "translator_url": url}
        return replace(self, method=method, evidence=evidence, **unused)

    def renamed(self, label: str) -> str:
        return self.rename.get(label, label)

    def includes_label(self, label: str) -> bool:
        return self.labels is None or self.renamed(label) in self.labels

    def copies_label(self, label: str) -> bool:
        """Whether `keep` lists a label, by its old name or its new one."""
        return self.includes_label(label) and (
            label in self.keep or self.renamed(label) in self.keep
        )


def declared() -> dict[str, tuple[Any, tuple[str, ...], Help | None]]:
    """Each setting's type, its choices if it is one of a few strings, and its help."""
    found = {}
    for each in fields(Settings):
        kind, *notes = get_args(each.type) if get_origin(each.type) is Annotated else [each.type]
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        helps = (note for note in notes if isinstance(note, Help))
        found[each.name] = str if choices else kind, choices, next(helps, None)
    return found


def _validate_part(defaults: Any, values: dict[str, Any], owner: str) -> None:
    known = vars(defaults) if defaults else {}
    for key in values.keys() - known.keys():
        if owner == "`translator_config`" and credentials.secret_options({key: str(values[key])}):
            raise CodecError(f"{owner} takes no {key!r}. Put the server's key in OPENAI_API_KEY.")
        raise CodecError(f"{owner} has no setting {key!r}. It has {', '.join(known) or 'none'}.")
    if defaults:
        _validate(type(defaults), values)


def _validate(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        try:
            _adapter(owner, name).validate_python(value, strict=True)
        except ValidationError as error:
            remedy = error.errors()[0]["msg"].replace("Input should be", "It must be")
            raise CodecError(f"{name} cannot be {value!r}. {remedy}.") from None


@cache
def _adapter(owner: Any, name: str) -> TypeAdapter:
    return TypeAdapter(owner.__annotations__[name])
