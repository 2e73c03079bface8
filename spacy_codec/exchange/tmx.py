"""TMX translation memories."""

from pathlib import Path

from langcodes import tag_distance

from .. import languages
from ..errors import CodecError
from . import markup
from .entries import LangPair, is_code_for, lookup_key
from .markup import Element

_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read(path: Path, lang_pair: LangPair) -> dict[str, str]:
    """Return each sentence's translation: that of the nearest region, then the newest or last."""
    best: dict[str, tuple[tuple[int, str], str, str]] = {}
    codes: set[str] = set()
    for unit in markup.parse(path):
        if unit.tag != "tu":
            continue
        variants = [
            (variant.get(_LANG, variant.get("lang", "")), variant) for variant in unit.iter("tuv")
        ]
        codes.update(code for code, _ in variants)
        sources = [(code, variant) for code, variant in variants if _side(code, lang_pair) == 0]
        targets = [(code, variant) for code, variant in variants if _side(code, lang_pair) == 1]
        for _, source in sources:
            for code, target in targets:
                rank = -_distance(code, lang_pair[1]), _date(target) or _date(unit)
                contents = (markup.pieces(variant.find("seg"), {}) for variant in (source, target))
                for text, translation in markup.translation_variants(*contents).items():
                    if lookup_key(text) not in best or rank >= best[lookup_key(text)][0]:
                        best[lookup_key(text)] = rank, text, translation
        unit.clear()
    if not {0, 1} <= {_side(code, lang_pair) for code in codes}:
        raise CodecError(
            f"It needs text in {lang_pair[0]} and {lang_pair[1]}, and has "
            f"{', '.join(sorted(codes)) or 'none'}. Use another memory, or correct --from and --to."
        )
    return {text: translation for _, text, translation in best.values()}


def _side(code: str, lang_pair: LangPair) -> int | None:
    """Return 0 for the source language and 1 for the target, which may differ only in region."""
    sides = [side for side, lang in enumerate(lang_pair) if is_code_for(code, lang)]
    return min(sides, key=lambda side: _distance(code, lang_pair[side]), default=None)


def _distance(code: str, lang: str) -> int:
    return tag_distance(languages.parse(lang), languages.parse(code))


def _date(element: Element) -> str:
    return element.get("changedate") or element.get("creationdate", "")
