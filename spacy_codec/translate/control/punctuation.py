"""Giving a translation back the quotes, dashes and other marks that the model read as ASCII."""

from collections import defaultdict
from collections.abc import Callable, Collection

import regex

from ...records.record import Range
from ...text.words import UNSPACED

_LETTER = rf"(?:(?!{UNSPACED.pattern})\w)"
_QUOTATIONS = [
    regex.compile(r'(")[^"]*(")'),
    regex.compile(rf"(?<!{_LETTER})(')(?=\S).*?(?<=\S)(')(?!{_LETTER})"),
]
_BEFORE, _AFTER = regex.compile(rf"(?r){_LETTER}*"), regex.compile(rf"{_LETTER}?")
# Stops, commas and full-width forms belong to the source's way of writing, not to its content.
_NATIVE = regex.compile(r"[\p{Terminal_Punctuation}¿¡\uff01-\uff5e]")
_SIGN = regex.compile(r"[\p{P}\p{S}]")
_TIGHT = "\0"  # Stands for a space that only the model's view had.


class Punctuation:
    """Marks are matched by kind, so the model's own quotes and hyphens are left alone."""

    def __init__(self, text: str, view: Callable[[str], str]) -> None:
        plain, originals = "", {}
        for match in regex.finditer(r"\X", text):
            sign = match[0]
            seen = view(sign) if _SIGN.match(sign) else sign
            if seen and seen != sign and not _NATIVE.match(sign):
                start = len(plain) + seen.startswith(" ")
                if seen != seen.strip():
                    before, after = text[: match.start()][-1:], text[match.end() :][:1]
                    sign = _TIGHT * (before != " ") + sign + _TIGHT * (after != " ")
                originals[start, start + len(seen.strip())] = sign
            plain += seen
        self._plain = {plain[start:end] for start, end in originals}
        self._sources = {
            kind: [
                (_extent(plain, use), tuple(originals.get(at, plain[slice(*at)]) for at in use))
                for use in uses
            ]
            for kind, uses in _uses(plain, self._plain).items()
        }

    def restore(self, translation: str) -> str:
        edits: dict[Range, str] = {}
        for kind, uses in _uses(translation, self._plain).items():
            sources = self._sources.get(kind, [])
            written = [signs for _, signs in sources]
            if len(set(written)) == 1:
                written = written[:1] * len(uses)
            elif len(written) != len(uses):
                written = []  # There is no telling which is which.
            for n, use in enumerate(uses):
                # A quotation that was copied is known wherever it has moved.
                copied = {signs for text, signs in sources if text == _extent(translation, use)}
                signs = copied.pop() if len(copied) == 1 else written[n] if written else ()
                edits.update(zip(use, signs, strict=False))
        for (start, end), sign in sorted(edits.items(), reverse=True):
            translation = translation[:start] + sign + translation[end:]
        return regex.sub(f" ?{_TIGHT}+ ?", "", translation)


def _uses(text: str, signs: Collection[str]) -> dict[str, list[list[Range]]]:
    """Where the ASCII marks stand, by kind. A use is a pair of quotes, or one mark."""
    uses: dict[str, list[list[Range]]] = defaultdict(list)
    if not signs:
        return uses
    for pattern in _QUOTATIONS:
        for pair in pattern.finditer(text):
            uses[pair[1] + pair[2]].append([pair.span(1), pair.span(2)])
    paired = {at for kind in uses.values() for use in kind for at in use}
    for match in regex.finditer(r"\L<signs>", text, signs=sorted(signs)):
        if match.span() not in paired:
            kind = match[0]
            if kind in ("'", "-"):  # Words have these too, so only the same neighbours will do.
                before, after = (
                    _BEFORE.match(text, 0, match.start()),
                    _AFTER.match(text, match.end()),
                )
                kind = f"{before and before[0]}{kind}{after and after[0]}"
            uses[kind].append([match.span()])
    return uses


def _extent(text: str, use: list[Range]) -> str:
    return text[use[0][0] : use[-1][1]]
