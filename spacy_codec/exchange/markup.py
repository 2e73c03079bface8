"""What XLIFF and TMX share: XML, and text with inline codes."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from ..files.text import LineError
from .entries import unescape

_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
Element = Any  # One of lxml's.


class Piece(NamedTuple):
    text: str
    is_code: bool = False  # Formatting or a placeholder, as the original document spelled it.


def parse(path: Path) -> Iterator[Element]:
    """Each element once it is complete, without its namespace.

    lxml refuses entities that multiply or that name a file, and nesting that is too deep.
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
    """An element's content. `data` has the codes that XLIFF 2 keeps apart, by their ids."""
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
    """The text, with those of its codes that `source` spells out."""
    return unescape("".join(text for text, is_code in content if not is_code or text in source))


def readings(source: list[Piece], target: list[Piece]) -> dict[str, str]:
    """A translation for the sentence without its codes, and with them: a corpus can have either."""
    spellings = text_of(source), unescape("".join(piece.text for piece in source))
    found = {spelling: text_of(target, spelling) for spelling in spellings}
    return {spelling: text for spelling, text in found.items() if spelling and text}
