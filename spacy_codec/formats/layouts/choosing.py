"""Which layout a file's records have, from the first of them."""

from collections.abc import Sequence
from typing import Any

from ...errors import CodecError
from .. import fields
from ..options import Options
from ..records import Json
from . import dialects, dygie, guessing, hf, offsets
from .description import LAYOUTS, Description, given_layout
from .paths import ANY, get, joined, matches, members, stem, steps_of
from .signs import refuse_labels

SAMPLE = 200  # Records.


def layout_of(start: Sequence[Any], options: Options) -> Description | None:
    """None for the dialects that need no description. Labels that cannot be read are an error."""
    sample = [guessing.unpacked(values)[0] for values in start if isinstance(values, dict)]
    if given := given_layout(options):
        return _completed(given, sample) if sample and options.layout else given
    if sample and dygie.recognises(sample[0]) and not any(map(dygie.is_labelled, sample)):
        refuse_labels(sample, "")
    if not sample or dialects.is_distinct(sample[0]) or any(map(_has_tags, sample)):
        return None
    first, wanted = sample[0], options.fields
    [key, *_] = fields.find(first, wanted) or wanted or [""]
    has_usual_text = isinstance(first.get(key), str)
    if has_usual_text and any(_has_usual_spans(x) for x in start if isinstance(x, dict)):
        # Unless their offsets turn out to count the tokens that it also has.
        guessed = guessing.describe(sample, wanted) if hf.tokens_key(first) else None
        return guessed if guessed and guessed.tokens else None
    if layout := (None if wanted else _row(sample, True)) or guessing.describe(sample, wanted):
        return layout
    # So far, these records have no spans.
    lists = [{k: v for k, v in values.items() if isinstance(v, list)} for values in sample]
    is_empty = any(not x[name] for x in lists if (name := offsets.spans_key(x)))
    if has_usual_text and (is_empty or any(map(offsets.is_judged, sample))):
        return None
    if not (has_usual_text or wanted or hf.tokens_key(first)) and (layout := _row(sample, None)):
        return layout
    has_relations = any(guessing.relations_in(values, []) for values in sample)
    if not (has_usual_text and has_relations):
        refuse_labels(sample, key if get(first, key) else hf.tokens_key(first) or "")
    # The usual dialects could not find this text, or would take a field of names for spans.
    names = [first[name] for name in ("entities", "labels") if first.get(name)]
    is_odd = (
        has_usual_text and names and not any(map(_holds_numbers, names)) and "entities" in first
    )
    if key and (is_odd or (wanted and not has_usual_text and get(first, key))):
        return Description(text=key, fields=tuple(fields.find(first, wanted) or wanted or ())[1:])
    return None


def _completed(layout: Description, sample: Sequence[Json]) -> Description:
    """A user's own. Without a text, it has the usual one."""
    for at in (spans.at for spans in layout.spans):
        if at and not any(next(matches(values, stem(steps_of(at))), None) for values in sample):
            raise CodecError(f"None of the first records has {at!r}. Correct `at` in --layout.")
    if layout.texts or not layout.spans:
        return layout
    return layout.model_validate(layout.plain() | {"text": fields.choose(sample[0], None)[0]})


def _row(sample: Sequence[Json], fit: bool | None) -> Description | None:
    """Copies of a set of relations may count their ends the other way."""
    row = next((row for row in LAYOUTS.values() if guessing.fits(row, sample) is fit), None)
    if (
        row
        and row.inclusive
        and row.tokens
        and not row.spans
        and guessing.is_exclusive(row, sample)
    ):
        return row.model_validate(row.plain() | {"inclusive": False})
    return row


def _holds_numbers(value: Any) -> bool:
    return type(value) is int or any(_holds_numbers(member) for _, member in members(value))


def records_within(top: Any, options: Options) -> str | None:
    """The path of the records, in a file that is one object but no record itself."""
    given = given_layout(options)

    def is_record(values: Any) -> bool:
        if not isinstance(values, dict):
            return isinstance(values, list) and list(map(type, values)) == [str, dict]
        named = (given and given.texts) or options.fields or fields.find(values, None) or ()
        has_text = any(
            isinstance(get(values, x), list if given and not given.text else str) for x in named
        )
        is_known = hf.tokens_key(values) or any(
            guessing.fits(x, [values]) for x in LAYOUTS.values()
        )
        return bool(has_text or is_known or dialects.is_distinct(values))

    if not isinstance(top, dict) or is_record(top) or guessing.describe([top], options.fields):
        return None
    inner = [(way, x) for steps in ((ANY,), (ANY, ANY)) for way, x in matches(top, steps)]
    found = [joined(*way) for way, x in inner if isinstance(x, list) and x and is_record(x[0])]
    if found[1:]:
        raise CodecError(
            f"It has several lists of records: {', '.join(found[:5])}. Save each apart."
        )
    return found[0] if found else None


def _has_tags(values: Json) -> bool:
    """Or answers."""
    key = (fields.find(values, None) or [""])[0]
    others = {name: value for name, value in values.items() if name not in (key, *hf.TOKENS)}
    is_spaced = key and hf.spaced_key(others, str(values[key]))
    return bool(hf.tags_key(values) or is_spaced or hf.has_answers(values))


def _has_usual_spans(values: Json) -> bool:
    key = offsets.spans_key({k: v for k, v in values.items() if isinstance(v, list)})
    return any(map(offsets.is_span, values[key] if key else ()))
