"""A layout: where a record has its text, spans and relations. docs/layouts.md explains each key."""

from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ValidationError, model_validator

from ...errors import CodecError
from ...records.record import UNTYPED
from ..options import Options
from .paths import steps_of

_SEVERAL = BeforeValidator(lambda given: [given] if isinstance(given, dict | str) else given)


class _Part(BaseModel, extra="forbid", frozen=True):
    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class SpanSpec(_Part, frozen=True):
    """Paths to the parts of a span, within an item. A relation's end may instead name a span."""

    start: str | None = None
    end: str | None = None
    length: str | None = None
    words: str | None = None
    sentence: str | None = None
    quote: str | None = None
    label: str | None = None
    id: str | None = None
    index: str | None = None
    cluster: str | None = None
    each: Annotated[tuple[str, ...], _SEVERAL] = ()  # Lists with an entry for each of its places.
    # These two are no paths.
    marks: tuple[str, ...] = ()
    named: str = UNTYPED

    @model_validator(mode="after")
    def _is_enough(self) -> "SpanSpec":
        if self.start and not (self.end or self.length or self.quote):
            raise ValueError("start needs an end, a length or a quote")
        if not (self.has_place or self.id or self.index or self.cluster):
            raise ValueError("give start and end, or words, or a quote")
        return self

    @property
    def has_place(self) -> bool:
        return bool(self.start or self.words or self.quote or self.marks)

    @property
    def pointers(self) -> list[str]:
        """The paths whose values change with the text."""
        offsets = self.start, self.end, self.length, self.words, self.sentence
        return [path for path in (*offsets, self.quote, self.index, self.cluster) if path]


class SpanListSpec(SpanSpec, frozen=True):
    at: str = ""  # Or else the record itself is the one item.
    group: str | None = None


class RelationSpec(_Part, frozen=True):
    at: str = ""
    label: str
    head: SpanSpec
    child: SpanSpec
    id: str | None = None
    directions: tuple[str, str] | None = None


class Schema(_Part, frozen=True):
    text: str | None = None
    tokens: str | None = None
    sentences: str | None = None
    fields: tuple[str, ...] = ()
    spans: Annotated[tuple[SpanListSpec, ...], _SEVERAL] = ()
    relations: Annotated[tuple[RelationSpec, ...] | None, _SEVERAL] = None
    inclusive: bool = False
    from_one: bool = False
    characters: bool = False
    bytes: bool = False
    omits_zero: bool = False
    spaced: bool = False
    lines: str | None = None

    def changed(self, **changes: Any) -> "Schema":
        return self.model_validate(self.plain() | changes)

    @property
    def counting(self) -> str:
        """How its offsets count, in words."""
        end = "inclusive" if self.inclusive else "exclusive"
        return f"from {int(self.from_one)} with an {end} end"

    @property
    def counts_tokens(self) -> bool:
        return bool(self.tokens or self.sentences) and not (self.characters or self.bytes)

    @property
    def texts(self) -> list[str]:
        return [path for path in (self.text, self.tokens, self.sentences) if path]

    @cached_property
    def span_specs(self) -> list[SpanSpec]:
        ends = (end for each in self.relations or () for end in (each.head, each.child))
        return [*self.spans, *ends]

    @cached_property
    def keys(self) -> set[str]:
        """The record's own fields that it describes."""
        paths: list[str | None] = [*self.texts]
        for spans in self.spans:
            paths += [spans.at] if spans.at else [*spans.pointers, spans.label, spans.id]
        for each in self.relations or ():
            ends = (x for end in (each.head, each.child) for x in (*end.pointers, end.label))
            paths += [each.at] if each.at else [*ends, each.label]
        return {str(steps_of(path)[0]) for path in paths if path}


_ROWS = yaml.load((files(__package__) / "layouts.yml").read_text("utf-8"), yaml.BaseLoader)
LAYOUTS = {name: Schema.model_validate(row) for name, row in _ROWS.items()}


def given_layout(options: Options) -> Schema | None:
    return _described_by(options.layout) if options.layout else LAYOUTS.get(options.format or "")


@cache
def _described_by(option: str) -> Schema:
    """From `--layout`: a row's name, YAML or JSON, or a file of that."""
    if option in LAYOUTS:
        return LAYOUTS[option]
    try:
        given = option if ":" in option and not Path(option[:200]).is_file() else Path(option)
        source = given.read_bytes() if isinstance(given, Path) else given
        return Schema.model_validate(yaml.load(source, yaml.BaseLoader))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (yaml.YAMLError, OSError) as error:
        problem = " ".join(str(error).split())[:120]
    raise CodecError(
        f"Cannot read --layout ({problem}). Name one of {', '.join(LAYOUTS)}, or describe your own "
        "as docs/layouts.md shows."
    )
