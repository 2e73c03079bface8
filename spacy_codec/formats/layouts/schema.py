"""The schema of a layout: where a record has its text, spans and relations. See docs/layouts.md."""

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

_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, dict | str) else given)


class _Part(BaseModel, extra="forbid", frozen=True):
    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class SpanSpec(_Part, frozen=True):
    """The paths to a span's parts within an item. A relation's end may instead refer to a span."""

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
    each: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()  # Lists with an entry for each fragment.
    # These two are literal values and not paths.
    marks: tuple[str, ...] = ()
    named: str = UNTYPED

    @model_validator(mode="after")
    def _check_complete(self) -> "SpanSpec":
        if self.start and not (self.end or self.length or self.quote):
            raise ValueError("start needs an end, a length or a quote")
        if not (self.has_location or self.id or self.index or self.cluster):
            raise ValueError("give start and end, or words, or a quote")
        return self

    @property
    def has_location(self) -> bool:
        """Whether it locates a span in the text, as opposed to referring to a listed one."""
        return bool(self.start or self.words or self.quote or self.marks)

    @property
    def offset_paths(self) -> list[str]:
        """The paths whose values depend on the text, and must be rewritten for a translation."""
        offsets = self.start, self.end, self.length, self.words, self.sentence
        return [path for path in (*offsets, self.quote, self.index, self.cluster) if path]


class SpanListSpec(SpanSpec, frozen=True):
    """A list of spans: the path of its items, and the parts of each."""

    at: str = ""  # If it is empty, the record itself is the only item.
    group: str | None = None


class RelationSpec(_Part, frozen=True):
    """A list of relations: the path of its items, and the label and two ends of each."""

    at: str = ""
    label: str
    head: SpanSpec
    child: SpanSpec
    id: str | None = None
    directions: tuple[str, str] | None = None


class Schema(_Part, frozen=True):
    """A layout, with the keys that `--layout` takes."""

    text: str | None = None
    tokens: str | None = None
    sentences: str | None = None
    fields: tuple[str, ...] = ()
    spans: Annotated[tuple[SpanListSpec, ...], _ONE_OR_MORE] = ()
    relations: Annotated[tuple[RelationSpec, ...] | None, _ONE_OR_MORE] = None
    inclusive: bool = False
    from_one: bool = False
    characters: bool = False
    bytes: bool = False
    omits_zero: bool = False
    spaced: bool = False
    lines: str | None = None

    def with_changes(self, **changes: Any) -> "Schema":
        """Return a validated copy with these fields replaced."""
        return self.model_validate(self.to_dict() | changes)

    @property
    def convention(self) -> str:
        """How its offsets count, phrased for an error message."""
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
        """The specs of all its span lists and relation ends."""
        ends = (end for each in self.relations or () for end in (each.head, each.child))
        return [*self.spans, *ends]

    @cached_property
    def keys(self) -> set[str]:
        """The top-level fields of a record that it describes."""
        paths: list[str | None] = [*self.texts]
        for spans in self.spans:
            paths += [spans.at] if spans.at else [*spans.offset_paths, spans.label, spans.id]
        for relation in self.relations or ():
            ends = relation.head, relation.child
            end_paths = (path for end in ends for path in (*end.offset_paths, end.label))
            paths += [relation.at] if relation.at else [*end_paths, relation.label]
        return {str(steps_of(path)[0]) for path in paths if path}


_ROWS = yaml.load((files(__package__) / "layouts.yml").read_text("utf-8"), yaml.BaseLoader)
LAYOUTS = {name: Schema.model_validate(row) for name, row in _ROWS.items()}


def given_layout(options: Options) -> Schema | None:
    """Return the schema that `--layout` or `--format` names, if either does."""
    return (
        _parse_layout_option(options.layout)
        if options.layout
        else LAYOUTS.get(options.format or "")
    )


@cache
def _parse_layout_option(option: str) -> Schema:
    """Parse the value of `--layout`: a layout's name, YAML or JSON, or a file that holds either."""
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
