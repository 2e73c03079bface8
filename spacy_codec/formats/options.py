"""Settings for reading and writing, and the limits on what is read."""

from dataclasses import dataclass

MAX_TEXT = 1_000_000  # Characters in a record's text.
MAX_SPANS = 10_000  # Spans in a record.
MAX_DEPTH = 100  # Of lists and objects within each other. Copying and saving a Doc recurse.


@dataclass(frozen=True, kw_only=True)
class Options:
    """What cannot be guessed from a file, or should not be. Columns count from 1."""

    format: str | None = None
    encoding: str | None = None  # Of input. Output is UTF-8.
    label_names: tuple[str, ...] | None = None  # What integer tags stand for, from 0.
    fields: tuple[str, ...] | None = None  # Text columns or keys; numbers if there is no header.
    layout: str | None = None  # Where records have their text and spans: see docs/layouts.md.
    tag_column: int | None = None  # In CoNLL input; 0 for none.
    spans_key: str | None = None  # Read a JSON record's spans into this group, not `doc.ents`.
    offsets: str | None = None  # What character offsets count: see `parsing.CONVENTIONS`.
    suggestions: bool = False  # Read a model's predictions, where no person gave labels.
    scheme: str | None = None  # Of the tags written.


DEFAULTS = Options()
