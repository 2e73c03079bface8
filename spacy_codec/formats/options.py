"""Settings for reading and writing, and the limits on what is read."""

from dataclasses import dataclass

MAX_TEXT = 1_000_000  # Characters in a record's text.
MAX_SPANS = 10_000  # Spans in a record.
MAX_DEPTH = 100  # Levels of nested JSON. Copying and saving a Doc are recursive.


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settings that override what is detected from a file. Column numbers count from 1."""

    format: str | None = None
    encoding: str | None = None  # The input's encoding. Output is always UTF-8.
    label_names: tuple[str, ...] | None = None  # What integer tags stand for, from 0.
    fields: tuple[str, ...] | None = None  # Text columns or keys; numbers if there is no header.
    layout: str | None = None  # Where records have their text and spans: see docs/layouts.md.
    tag_column: int | None = None  # The tag column of CoNLL input, or 0 if it has none.
    spans_key: str | None = None  # Read a JSON record's spans into this group, not `doc.ents`.
    offsets: str | None = None  # What character offsets count: see `resolver.CONVENTIONS`.
    suggestions: bool = False  # Read a model's predictions, where no person gave labels.
    scheme: str | None = None  # The tagging scheme of the output.


DEFAULTS = Options()
