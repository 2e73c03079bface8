"""What XLIFF and TMX share: XML, and text with inline codes."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from .entries import unescape
from .plain import LineError

_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}
_DEEPEST = 200


class Piece(NamedTuple):
    text: str
    is_code: bool = False  # Formatting or a placeholder, as the original document spelled it.


def parse(path: Path) -> Iterator[Element]:
    """Each element once it is complete, without namespaces, and with its `line` as an attribute.

    Expat refuses entities that multiply, and is given no way to fetch one.
    """
    parser, builder = expat.ParserCreate(), TreeBuilder()
    complete: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag.split(":")[-1], attributes | {"line": str(parser.CurrentLineNumber)})

    def undefined(name: str, _: bool) -> None:
        raise ValueError(f"&{name}; is not defined")

    parser.StartElementHandler, parser.CharacterDataHandler = start, builder.data
    parser.EndElementHandler = lambda tag: complete.append(builder.end(tag.split(":")[-1]))
    parser.ExternalEntityRefHandler, parser.SkippedEntityHandler = lambda *_: 0, undefined
    with path.open("rb") as file:
        while True:
            block = file.read(1 << 16)
            try:
                parser.Parse(block, not block)
            except (expat.ExpatError, LookupError, ValueError) as error:
                message = f"Invalid XML ({error}). Export the file again, as UTF-8."
                raise LineError(message, parser.CurrentLineNumber) from None
            yield from complete
            complete.clear()
            if not block:
                return


def line_of(element: Element) -> int:
    return int(element.attrib["line"])


def pieces(element: Element | None, data: Mapping[str, str], depth: int = 0) -> list[Piece]:
    """An element's content. `data` has the codes that XLIFF 2 keeps apart, by their ids."""
    if element is None or element.get("mtype") == "x-sdl-deleted":  # A tracked change.
        return []
    if depth > _DEEPEST:
        raise LineError("The markup is nested too deeply. Flatten it.", line_of(element))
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
        found += [*pieces(child, data, depth + 1), Piece(child.tail or "")]
    return [*found, Piece(data.get(get("dataRefEnd", ""), ""), True)]


def _character(element: Element) -> str:
    try:
        return chr(int(element.get("hex", ""), 16)).encode().decode()
    except (ValueError, OverflowError):
        raise LineError("<cp> names no character. Correct its hex.", line_of(element)) from None


def text_of(content: Iterable[Piece], source: str = "") -> str:
    """The text, with those of its codes that `source` spells out."""
    return unescape("".join(text for text, is_code in content if not is_code or text in source))


def readings(source: list[Piece], target: list[Piece]) -> dict[str, str]:
    """A translation for the sentence without its codes, and with them: a corpus can have either."""
    spellings = text_of(source), unescape("".join(piece.text for piece in source))
    found = {spelling: text_of(target, spelling) for spelling in spellings}
    return {spelling: text for spelling, text in found.items() if spelling and text}
