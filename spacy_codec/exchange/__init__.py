"""Files for human translators: glossaries, sentences to translate, and translation memories."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import CodecError
from ..files.text import LineError, located
from . import sheets, tmx, xliff
from .entries import LangPair, consistent_translations, lookup_key

__all__ = ["check_writable", "is_table", "read_glossary", "read_translations", "write_sentences"]


def read_glossary(path: str | Path, lang_pair: LangPair) -> dict[str, str]:
    """Return the required translation of each term in a glossary."""
    with _located(Path(path)):
        entries = list(sheets.read(Path(path), lang_pair))
        for line, term, translation in entries:
            if not (term and translation):
                problem = f"{term or translation!r} has no {'translation' if term else 'term'}"
                raise LineError(f"{problem}. Fill in both cells, or delete the row.", line)
        if not entries:
            raise CodecError("It has no terms. Give each a row: the term, then its translation.")
        return {
            lookup_key(term): lookup_key(translation)
            for term, translation in consistent_translations(entries).items()
        }


def read_translations(path: str | Path, lang_pair: LangPair) -> dict[str, str]:
    """Return the translation of each sentence in a table, an XLIFF file or a TMX memory."""
    path = Path(path)
    with _located(path):
        if is_table(path):
            return consistent_translations(sheets.read(path, lang_pair))
        return (tmx if path.suffix.lower() == ".tmx" else xliff).read(path, lang_pair)


def write_sentences(sentences: Sequence[str], path: Path, source: str, target: str | None) -> None:
    """Write a table or an XLIFF file in which a translator fills in the translations."""
    if is_table(path):
        sheets.write(sentences, path)
    else:
        xliff.write(sentences, path, source, target)


def check_writable(path: Path, lang_pair: LangPair) -> None:
    """Raise an error unless the path is free, or is an earlier export that is still unfilled."""
    if path.suffix.lower() not in (".tsv", ".csv", ".xlf", ".xliff"):
        raise CodecError(f"{path}: The name gives no format. End it in .tsv, .csv or .xlf.")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    with suppress(CodecError):
        if sheets.is_unfilled(path, lang_pair) if is_table(path) else xliff.is_unfilled(path):
            return
    raise CodecError(f"{path} holds translations or other work, so it stays. Name a new file.")


def is_table(path: Path) -> bool:
    """Return whether the file is not XLIFF or TMX. Tools have extensions such as .sdlxliff."""
    return not path.suffix.lower().endswith(("xlf", "xliff", ".tmx", ".xml"))


@contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except (CodecError, OSError) as error:
        raise located(error, path) from None
