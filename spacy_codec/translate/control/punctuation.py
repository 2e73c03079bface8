"""Restoring the typographic quotes, dashes and other marks that a model can only read as ASCII."""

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
# The letters of a word before a mark, which are matched backwards, and the one letter after it.
_BEFORE, _AFTER = regex.compile(rf"(?r){_LETTER}*"), regex.compile(rf"{_LETTER}?")
# Stops, commas and full-width forms belong to the source's way of writing, not to its content.
_NATIVE = regex.compile(r"[\p{Terminal_Punctuation}¿¡\uff01-\uff5e]")
_SIGN = regex.compile(r"[\p{P}\p{S}]")
_NO_SPACE = "\0"  # Marks where to remove a space that only the model's ASCII form had.


class Punctuation:
    """The typographic marks of one source sentence, which `restore` puts into its translation.

    Marks are matched by kind: a pair of quotes, or one ASCII mark. A kind that the source lacks was
    added by the model, and is left alone.

    view: Gives the form in which the model reads a character.
    """

    def __init__(self, text: str, view: Callable[[str], str]) -> None:
        # The text as the model reads it, and by their ranges in that, the marks that were replaced.
        plain, originals = "", {}
        for match in regex.finditer(r"\X", text):
            sign = match[0]
            seen = view(sign) if _SIGN.match(sign) else sign
            if seen and seen != sign and not _NATIVE.match(sign):
                start = len(plain) + seen.startswith(" ")
                if seen != seen.strip():
                    if text[: match.start()][-1:] != " ":
                        sign = _NO_SPACE + sign
                    if text[match.end() :][:1] != " ":
                        sign += _NO_SPACE
                originals[start, start + len(seen.strip())] = sign
            plain += seen
        self._plain = {plain[start:end] for start, end in originals}
        # By kind, the ASCII text of each occurrence and the marks that the source really has there.
        self._sources = {
            kind: [
                (
                    _extent(plain, occurrence),
                    tuple(originals.get(at, plain[slice(*at)]) for at in occurrence),
                )
                for occurrence in occurrences
            ]
            for kind, occurrences in _occurrences(plain, self._plain).items()
        }

    def restore(self, translation: str) -> str:
        """Return the translation with the source's marks in place of their ASCII forms."""
        edits: dict[Range, str] = {}
        for kind, occurrences in _occurrences(translation, self._plain).items():
            sources = self._sources.get(kind, [])
            written = [signs for _, signs in sources]
            if len(set(written)) == 1:
                written = written[:1] * len(occurrences)
            elif len(written) != len(occurrences):
                written = []  # There is no telling which is which.
            for index, occurrence in enumerate(occurrences):
                # A quotation that was copied is recognised wherever it has moved.
                copied = {
                    signs for text, signs in sources if text == _extent(translation, occurrence)
                }
                if len(copied) == 1:
                    edits.update(zip(occurrence, copied.pop(), strict=False))
                elif written:
                    edits.update(zip(occurrence, written[index], strict=False))
        for (start, end), sign in sorted(edits.items(), reverse=True):
            translation = translation[:start] + sign + translation[end:]
        return regex.sub(f" ?{_NO_SPACE}+ ?", "", translation)


def _occurrences(text: str, signs: Collection[str]) -> dict[str, list[list[Range]]]:
    """Return the ASCII marks' ranges by kind. An occurrence is a pair of quotes, or one mark."""
    occurrences: dict[str, list[list[Range]]] = defaultdict(list)
    if not signs:
        return occurrences
    for pattern in _QUOTATIONS:
        for pair in pattern.finditer(text):
            occurrences[pair[1] + pair[2]].append([pair.span(1), pair.span(2)])
    paired = {at for kind in occurrences.values() for occurrence in kind for at in occurrence}
    for match in regex.finditer(r"\L<signs>", text, signs=sorted(signs)):
        if match.span() not in paired:
            kind = match[0]
            if kind in ("'", "-"):  # These occur in words too, so the neighbours must match.
                before = _BEFORE.match(text, 0, match.start())
                after = _AFTER.match(text, match.end())
                kind = f"{before and before[0]}{kind}{after and after[0]}"
            occurrences[kind].append([match.span()])
    return occurrences


def _extent(text: str, occurrence: list[Range]) -> str:
    """Return the text from an occurrence's first mark to its last."""
    return text[occurrence[0][0] : occurrence[-1][1]]
