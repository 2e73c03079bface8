"""The files that people exchange: glossaries, sentences to translate, and their translations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import CodecError
from . import plain, sheets, tmx, xliff
from .entries import Route, agreed, key

__all__ = ["read_glossary", "read_translations"]


def read_glossary(path: str | Path, route: Route) -> dict[str, str]:
    """Each term's required translation. `route` is the source's and the target's language."""
    with _located(Path(path)):
        entries = list(sheets.read(Path(path), route))
        for line, term, translation in entries:
            if not (term and translation):
                problem = f"{term or translation!r} has no {'translation' if term else 'term'}"
                raise plain.LineError(f"{problem}. Fill in both cells, or delete the row.", line)
        if not entries:
            raise CodecError("It has no terms. Give each a row: the term, then its translation.")
        return {key(term): key(translation) for term, translation in agreed(entries).items()}


def read_translations(path: str | Path, route: Route) -> dict[str, str]:
    """Each translated sentence of a table, an XLIFF file or a TMX memory."""
    path = Path(path)
    with _located(path):
        if path.suffix.lower() == ".tmx":
            return tmx.read(path, route)
        if is_xliff(path):
            return xliff.read(path, route)
        return agreed(sheets.read(path, route))


def is_xliff(path: Path) -> bool:
    """Tools have extensions of their own, such as .sdlxliff."""
    return path.suffix.lower().endswith(("xlf", "xliff", ".xml"))


@contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except (CodecError, OSError) as error:
        raise plain.located(error, path) from None
