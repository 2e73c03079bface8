"""What XLIFF and TMX share: parsing XML, and text with inline formatting codes."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from ..files.text import LineError
from .entries import unescape

_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
Element = Any  # An lxml element.


class Piece(NamedTuple):
    """A run of text, or one inline code."""

    text: str
    is_code: bool = False  # Formatting or a placeholder from the original document.


def parse(path: Path) -> Iterator[Element]:
    """Yield each element once it is complete, without its namespace.

    lxml refuses entity expansion attacks, external entities and excessive nesting.
    """
    options = {"resolve_entities": "internal", "remove_comments": True, "remove_pis": True}
    with path.open("rb") as file:
        try:
            for _, element in etree.iterparse(file, **options):
                element.tag = etree.QName(element).localname
                yield element
        except etree.XMLSyntaxError as error:
            message = f"Invalid XML ({error.msg}). Export the file again, as UTF-8."
            raise LineError(message, error.lineno or 1) from None


def pieces(element: Element | None, data: Mapping[str, str]) -> list[Piece]:
    """Return an element's text and codes. `data` has, by id, the codes that XLIFF 2 keeps apart."""
    if element is None or element.get("mtype") == "x-sdl-deleted":  # A tracked change.
        return []
    get = element.attrib.get
    if element.tag == "cp":
        return [Piece(_character(element))]
    if element.tag in _CODES:
        spelled = "".join(element.itertext()) or data.get(get("dataRef", ""))
        code = Piece(spelled or get("equiv-text") or get("equiv", ""), True)
        is_break = {get("ctype"), get("type"), get("subType")} & {"lb", "xlf:lb"}
        return [Piece(" ")] if is_break or code.text.isspace() else [code]
    found = [Piece(data.get(get("dataRefStart", ""), ""), True), Piece(element.text or "")]
    for child in element:
        found += [*pieces(child, data), Piece(child.tail or "")]
    return [*found, Piece(data.get(get("dataRefEnd", ""), ""), True)]


def _character(element: Element) -> str:
    try:
        return chr(int(element.get("hex", ""), 16)).encode().decode()
    except (ValueError, OverflowError):
        raise LineError("<cp> names no character. Correct its hex.", element.sourceline) from None


def text_of(content: Iterable[Piece], source: str = "") -> str:
    """Join the pieces, keeping only those inline codes that occur in `source`."""
    return unescape("".join(text for text, is_code in content if not is_code or text in source))


def translation_variants(source: list[Piece], target: list[Piece]) -> dict[str, str]:
    """Return the sentence pair with and without its inline codes, as a corpus may have either."""
    spellings = text_of(source), unescape("".join(piece.text for piece in source))
    found = {spelling: text_of(target, spelling) for spelling in spellings}
    return {spelling: text for spelling, text in found.items() if spelling and text}
