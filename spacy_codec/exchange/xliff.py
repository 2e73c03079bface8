"""XLIFF 1.2 and 2, as translators' tools return them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

from .. import languages
from ..errors import CodecError
from ..files.text import LineError
from . import markup
from .entries import Entry, LangPair, consistent_translations, escape, is_code_for, lookup_key
from .markup import Element, Piece, pieces, text_of

Contents = tuple[list[Piece], list[Piece]]  # The pieces of a source and of its target.
NAMESPACE = "urn:oasis:names:tc:xliff:document:1.2"  # Every tool takes this version.
_UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
_LANGUAGES = (("source-language", "srcLang"), ("target-language", "trgLang"))


def read(path: Path, lang_pair: LangPair) -> dict[str, str]:
    """Return the translations of whole units, and of the segments that a tool split them into."""
    *_, root = markup.parse(path)
    if root.tag != "xliff":
        raise CodecError(f"It holds <{root.tag}>. Export it as XLIFF, or as TMX and name it .tmx.")
    units: list[Entry] = []
    by_segment: dict[str, str] = {}
    for file in _files(root, lang_pair):
        for unit in (element for element in file.iter() if element.tag in ("trans-unit", "unit")):
            whole, segments = _version_2(unit) if unit.tag == "unit" else _version_1(unit)
            if all(text_of(target) or not text_of(source) for source, target in segments):
                units += [
                    (unit.sourceline, *pair) for pair in markup.translation_variants(*whole).items()
                ]
            for segment in segments:
                by_segment |= markup.translation_variants(*segment)
    by_unit = consistent_translations(units)
    known = set(map(lookup_key, by_unit))
    return by_unit | {
        source: target for source, target in by_segment.items() if lookup_key(source) not in known
    }


def write(sentences: Sequence[str], path: Path, source: str, target: str | None) -> None:
    root = ElementTree.Element("xliff", version="1.2", xmlns=NAMESPACE)
    given = {"source-language": source, "target-language": target}
    tags = {name: _tag(code) for name, code in given.items() if code}
    file = SubElement(root, "file", tags, original=path.stem, datatype="plaintext")
    body = SubElement(file, "body")
    for number, sentence in enumerate(sentences, 1):
        SubElement(SubElement(body, "trans-unit", id=str(number)), "source").text = escape(sentence)
        SubElement(body[-1], "target", state="needs-translation")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="UTF-8", xml_declaration=True)


def _tag(code: str) -> str:
    """Return the language tag that translation tools expect, such as `sw` for `swh_Latn`."""
    return str(languages.parse(code).prefer_macrolanguage().simplify_script())


def is_unfilled(path: Path) -> bool:
    """Return whether the file is XLIFF with nothing but source texts."""
    elements = list(markup.parse(path))
    filled = {each.tag for each in elements if f"{each.text or ''}{each.tail or ''}".strip()}
    return elements[-1].tag == "xliff" and filled <= {"source"}


def _files(root: Element, lang_pair: LangPair) -> Iterator[Element]:
    """Yield the `<file>` elements in the given languages. Raise an error if all are in others."""
    file_languages = {}
    for file in root.iter("file"):
        stated = [file.get(old) or root.get(new) for old, new in _LANGUAGES]
        file_languages[file] = [code or lang for code, lang in zip(stated, lang_pair, strict=True)]
    matching = [
        file for file, codes in file_languages.items() if all(map(is_code_for, codes, lang_pair))
    ]
    if file_languages and not matching:
        file, (source, target) = file_languages.popitem()
        raise LineError(
            f"It translates {source} into {target}, not {lang_pair[0]} into {lang_pair[1]}. "
            "Use another file, or correct --from and --to.",
            file.sourceline,
        )
    yield from matching


def _version_1(unit: Element) -> tuple[Contents, list[Contents]]:
    """Return the contents of an XLIFF 1.2 unit, and those of its segments."""
    target = unit.find("target")
    whole = _contents(unit.find("source"), target, target, {})
    segments = {
        segment.get("mid"): segment for segment in unit.iterfind("target//mrk[@mtype='seg']")
    }
    sources = unit.findall("seg-source//mrk[@mtype='seg']") if segments else []
    return whole, [
        _contents(segment, segments.get(segment.get("mid")), target, {}) for segment in sources
    ]


def _version_2(unit: Element) -> tuple[Contents, list[Contents]]:
    """Return the contents of an XLIFF 2 unit, and those of its segments."""
    data = {each.get("id", ""): each.text or "" for each in unit.iterfind("originalData/data")}
    parts = [part for part in unit if part.tag in ("segment", "ignorable")]
    sources, targets, segments = [], [], []
    for number, part in enumerate(parts, 1):
        element = part.find("target")
        source, target = _contents(part.find("source"), element, part, data)
        if part.tag == "segment":
            segments.append((source, target))
        order = "" if element is None else element.get("order", "")
        sources += source
        targets.append((int(order[:9]) if order.isdecimal() else number, target or source))
    ordered = [piece for _, target in sorted(targets) for piece in target]
    is_begun = any(target for _, target in segments)
    return (sources, ordered if is_begun else []), segments


def _contents(
    source: Element | None, target: Element | None, status: Element | None, data: dict[str, str]
) -> Contents:
    """Return the pieces of a source and its target.

    Tools copy the source into a target that is not yet translated, and mark its state. Such a
    target is returned as empty.
    """
    source_pieces, target_pieces = pieces(source, data), pieces(target, data)
    is_untranslated = status is not None and status.get("state") in _UNTRANSLATED_STATES
    is_copy = is_untranslated and text_of(source_pieces) == text_of(target_pieces)
    return source_pieces, [] if is_copy else target_pieces
