"""How each model family is told which languages to translate between.

To add a family, write its function and name it in `family_of`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .. import languages
from ..errors import CodecError


@dataclass(frozen=True)
class Prefixes:
    """The encoder reads `source + text + eos`; the decoder reads `target + text`."""

    source: list[int]
    target: list[int]


Family = Callable[[Any, Any, str, str], Prefixes]  # Tokenizer, config and the two languages.


def family_of(tokenizer: Any, config: Any) -> Family:
    if config.model_type == "m2m_100":
        return m2m100 if "M2M100" in type(tokenizer).__name__ else nllb
    if config.model_type == "t5":
        return madlad if "<2en>" in tokenizer.get_vocab() else t5
    if family := {"mbart": mbart50, "marian": marian}.get(config.model_type):
        return family
    raise CodecError(
        f"{config.name_or_path} is a {config.model_type!r} model, not a translation model that "
        "spacy-codec knows. Name an NLLB, M2M-100, mBART-50, Marian or T5 model."
    )


def nllb(tokenizer: Any, config: Any, source: str, target: str) -> Prefixes:
    return _tagged(_codes(tokenizer, "([a-z]{3}_[A-Z][a-z]{3})"), config, source, target)


def m2m100(tokenizer: Any, config: Any, source: str, target: str) -> Prefixes:
    return _tagged(tokenizer.lang_code_to_id, config, source, target)


def mbart50(tokenizer: Any, config: Any, source: str, target: str) -> Prefixes:
    return _tagged(_codes(tokenizer, "([a-z]{2}_[A-Z]{2})"), config, source, target)


def marian(tokenizer: Any, config: Any, source: str, target: str) -> Prefixes:
    codes = _codes(tokenizer, r">>(\w+)<<")
    _check_declared(tokenizer.source_lang, source, config)
    if not codes:
        _check_declared(tokenizer.target_lang, target, config)
    tag = [codes[languages.match(target, codes, config.name_or_path)]] if codes else []
    return Prefixes(tag, [config.decoder_start_token_id])


def madlad(tokenizer: Any, config: Any, source: str, target: str) -> Prefixes:
    codes = _codes(tokenizer, r"<2([a-z]\w+)>")  # `<2ca>` is Catalan, but `<2CA>` is Canada.
    code = languages.match(target, codes, config.name_or_path)
    prompt = tokenizer(f"<2{code}>", add_special_tokens=False).input_ids
    return Prefixes(prompt, [config.decoder_start_token_id])


def t5(tokenizer: Any, config: Any, source: str, target: str) -> Prefixes:
    """The original T5 has three language pairs. flan-T5 has any two of its Latin-script ones."""
    flan = ["en", "de", "fr", "ro", "es", "it", "pt", "nl"]
    sources, targets = (flan, flan) if config.is_gated_act else (["en"], ["de", "fr", "ro"])
    # A checkpoint tuned for further pairs declares them as T5's own config does.
    tasks = " ".join(getattr(config, "task_specific_params", None) or {})
    pair = (languages.short(source), languages.short(target))
    declared = pair in re.findall(r"translation_(\w+)_to_(\w+)", tasks)
    if not declared and (pair[0] not in sources or pair[1] not in targets):
        raise CodecError(
            f"{config.name_or_path} cannot translate {languages.name(source)} to "
            f"{languages.name(target)}: it goes from {', '.join(sources)} to {', '.join(targets)}. "
            "Name another model, such as facebook/nllb-200-distilled-600M."
        )
    prompt = f"translate {languages.name(source)} to {languages.name(target)}:"
    ids = tokenizer(prompt, add_special_tokens=False).input_ids
    return Prefixes(ids, [config.decoder_start_token_id])


def _tagged(codes: dict[str, int], config: Any, source: str, target: str) -> Prefixes:
    """Return the prefixes of a family that starts each side with a language token."""
    name = config.name_or_path
    source_id, target_id = (codes[languages.match(c, codes, name)] for c in (source, target))
    return Prefixes([source_id], [config.eos_token_id, target_id])


@lru_cache(4)  # Reading NLLB's vocabulary takes a third of a second, for each pair of languages.
def _codes(tokenizer: Any, pattern: str) -> dict[str, int]:
    """Return the id of each of the vocabulary's language tokens, by its code."""
    codes, matches = {}, re.compile(pattern).fullmatch
    for token, index in tokenizer.get_vocab().items():
        if found := matches(token):
            with suppress(CodecError):
                languages.parse(found[1])
                codes[found[1]] = index
    return codes


def _check_declared(declared: str | None, wanted: str, config: Any) -> None:
    """Raise if a Marian model declares another language. A language group allows any."""
    try:
        single = declared is not None and len(languages.short(declared)) == 2
    except CodecError:
        return
    if single and languages.short(str(declared)) != languages.short(wanted):
        languages.match(wanted, [str(declared)], f"In this direction, {config.name_or_path}")
