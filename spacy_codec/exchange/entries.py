"""What tables, XLIFF and TMX share: normalising, escaping and merging their entries."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from .. import languages
from ..errors import CodecError
from ..files.text import LineError

LangPair = tuple[str, str]  # The source and target languages.
Entry = tuple[int, str, str]  # A line number, a text, and its translation or "".

_BREAKS = re.compile(r"\s*[\t-\r\x1c-\x1f\x85\u2028\u2029]\s*")
# Characters that XML forbids or spreadsheets lose are escaped as in Office files: _x0007_.
_CODE = r"x(?:000[0-8EF]|001[0-9AB]|005F|FFF[EF])"
_UNSAFE = re.compile(rf"[\x00-\x08\x0e-\x1b\ufffe\uffff]|_(?={_CODE})")
_ESCAPED = re.compile(rf"_({_CODE})_")


def lookup_key(text: str) -> str:
    """Return a sentence's normal form, in which spacing and Unicode composition do not differ."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def escape(text: str) -> str:
    """Return the text on one line, with the characters that XML forbids escaped."""
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", _BREAKS.sub(" ", text))


def unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1][1:], 16)), text).strip()


def consistent_translations(entries: Iterable[Entry]) -> dict[str, str]:
    """Return each text's translation. Two different translations of one text are an error."""
    first: dict[str, Entry] = {}
    for line, source, target in entries:
        if source and target:
            earlier, _, other = first.setdefault(lookup_key(source), (line, source, target))
            if lookup_key(other) != lookup_key(target):
                raise LineError(
                    f"{source!r} is translated as {target!r} here, and as {other!r} in line "
                    f"{earlier}. Keep one of them.",
                    line,
                )
    return {source: target for _, source, target in first.values()}


@cache
def is_code_for(code: str, lang: str) -> bool:
    """Return whether a file's language code stands for `lang`, in any spelling or region."""
    try:
        return bool(languages.match(lang, [code], "It"))
    except CodecError:
        return False
