"""Which layout a file's records have, from the first of them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from ...errors import CodecError
from .. import fields
from ..options import Options
from ..records import Json
from . import (
    argilla,
    dialects,
    dygie,
    find_spans,
    hf,
    infer_offsets,
    infer_schema,
    offsets,
    packing,
)
from .detect_labels import refuse_labels
from .paths import ANY, get, matches, members, stem, steps_of
from .schema import LAYOUTS, Schema, given_layout

SAMPLE = 200  # Records.
_DYGIE = Schema.model_validate(
    {"sentences": "sentences", "inclusive": True}
    | {"spans": {"at": "ner.*.*", "start": "0", "end": "1", "label": "2"}}
)


def layout_of(start: Sequence[Any], options: Options, later: Iterable[Any] = ()) -> Schema | None:
    """None for the dialects that need no description. Labels that cannot be read are an error.

    The `later` records are read only if the first ones have no spans.
    """
    sample = _opened(start)
    if given := given_layout(options):
        return _completed(given, sample) if sample and options.layout else given
    if sample and dygie.recognises(sample[0]):
        _check_dygie(sample, options)
    if not sample or dialects.is_distinct(sample[0]) or any(map(_has_tags, sample)):
        return None
    if _have_usual_spans(start, options):
        layout = _beyond_the_usual(sample, options.fields)
    elif not (layout := _with_spans(sample, options.fields)):
        is_whole = len(start) < SAMPLE
        layout = None if is_whole else _of_later_records(sample, later, options)
        layout = layout or infer_schema.describe_plainly(sample, options.fields)
        layout = layout or _without_spans(sample, options.fields)
    return layout and _less_given_offsets(layout, options)


def _of_later_records(
    sample: Sequence[Json], later: Iterable[Any], options: Options
) -> Schema | None:
    """Return the layout of the records that fill a list or object which the sample leaves empty."""
    filled = {key for values in sample for key, value in values.items() if _is_filled(value)}

    def is_fuller(record: Any) -> bool:
        return any(_is_filled(x[key]) for x in _opened([record]) for key in x.keys() - filled)

    found = list(islice(filter(is_fuller, later), SAMPLE))
    if not found or _have_usual_spans(found, options):
        return None
    return _with_spans(_opened(found), options.fields)


def _opened(start: Sequence[Any]) -> list[Json]:
    records = (values for values in start if isinstance(values, dict))
    return [argilla.as_answered(packing.unpacked(values)[0]) for values in records]


def _is_filled(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _text_key(values: Json, wanted: Sequence[str] | None) -> str:
    return (fields.find(values, wanted) or wanted or [""])[0]


def _check_dygie(sample: Sequence[Json], options: Options) -> None:
    if not any(map(dygie.is_labelled, sample)):
        refuse_labels(sample, "")
    if options.format != "dygie":
        with suppress(CodecError):
            if infer_offsets.recounted(_DYGIE, sample) is _DYGIE:
                return
        raise CodecError(
            "In DyGIE's layout, tokens count from 0 and an end is inclusive, but these spans seem "
            "to count otherwise. Correct them, or add --format dygie if they are right."
        )


def _with_spans(sample: Sequence[Json], wanted: Sequence[str] | None) -> Schema | None:
    return (None if wanted else _row(sample, True)) or infer_schema.describe(sample, wanted)


def _beyond_the_usual(sample: Sequence[Json], wanted: Sequence[str] | None) -> Schema | None:
    """Return a layout for records whose usual spans count tokens, or are not their only ones."""
    guessed = infer_schema.describe(sample, wanted)
    lists = guessed.spans if guessed else ()
    # Prodigy keeps other people's versions in further lists, and its own gaps and verdicts.
    is_prodigys = any(values.keys() & {"answer", "unannotated"} for values in sample)
    side_by_side = [spans for spans in lists if steps_of(spans.at).count(ANY) == 1]
    return (
        guessed if guessed and (guessed.tokens or (side_by_side[1:] and not is_prodigys)) else None
    )


def _without_spans(sample: Sequence[Json], wanted: Sequence[str] | None) -> Schema | None:
    first = sample[0]
    key = _text_key(first, wanted)
    has_usual_text = isinstance(first.get(key), str)
    lists = [{k: v for k, v in values.items() if isinstance(v, list)} for values in sample]
    usual = [values[name] for values in lists if (name := offsets.spans_key(values))]
    is_empty = not all(usual)
    if has_usual_text and (is_empty or any(map(offsets.is_judged, sample))):
        return None
    if not (has_usual_text or wanted or hf.tokens_key(first)) and (layout := _row(sample, None)):
        return layout
    has_relations = any(infer_schema.relations_in(values, []) for values in sample)
    if not (has_usual_text and has_relations):
        refuse_labels(sample, key if get(first, key) else hf.tokens_key(first) or "")
    # The usual dialects could not find this text, or would take a field of names for spans.
    names = [first[name] for name in ("entities", "labels") if first.get(name)]
    is_odd = (
        has_usual_text and names and not any(map(_holds_numbers, names)) and "entities" in first
    )
    if key and (is_odd or (wanted and not has_usual_text and get(first, key))):
        return Schema(text=key, fields=tuple(fields.find(first, wanted) or wanted or ())[1:])
    return None


def _less_given_offsets(layout: Schema, options: Options) -> Schema:
    """Leave to `--offsets` what it names, or that would be applied twice."""
    names = {"inclusive": "inclusive", "from1": "from_one", "utf8": "bytes"}
    given = {key: False for name, key in names.items() if name in (options.offsets or "")}
    return layout.changed(**given) if given and not layout.counts_tokens else layout


def _completed(layout: Schema, sample: Sequence[Json]) -> Schema:
    """A user's own. Without a text, it has the usual one."""
    for at in (spans.at for spans in layout.spans):
        if at and not any(next(matches(values, stem(steps_of(at))), None) for values in sample):
            raise CodecError(f"None of the first records has {at!r}. Correct `at` in --layout.")
    if layout.texts or not layout.spans:
        return layout
    return layout.changed(text=fields.choose(sample[0], None)[0])


def _row(sample: Sequence[Json], fit: bool | None) -> Schema | None:
    """Copies of a set of relations may count their ends the other way."""
    row = next((row for row in LAYOUTS.values() if infer_schema.fits(row, sample) is fit), None)
    if not row:
        return None
    if row.inclusive and row.tokens and not row.spans and infer_schema.is_exclusive(row, sample):
        row = row.changed(inclusive=False)
    return infer_offsets.recounted(row, sample)


def _holds_numbers(value: Any) -> bool:
    return type(value) is int or any(_holds_numbers(member) for _, member in members(value))


def are_named_records(items: Sequence[Any], options: Options) -> bool:
    """Return whether the first items are records, by their shape or the names of their keys."""
    given = given_layout(options)

    def is_record(values: Any) -> bool:
        if not isinstance(values, dict):
            return dialects.as_object(values) is not None
        named = (given and given.texts) or options.fields or fields.find(values, None) or ()
        has_text = any(
            isinstance(get(values, x), list if given and not given.text else str) for x in named
        )
        if has_text or hf.tokens_key(values) or dialects.is_distinct(values):
            return True
        return any(infer_schema.fits(layout, [values]) for layout in LAYOUTS.values())

    return any(map(is_record, items[:3]))


def have_spans(items: Sequence[Any], options: Options) -> bool:
    """Return whether the items are records with tags, or with spans that fit a text of theirs."""
    sample = _opened(items)
    return bool(sample) and bool(
        any(map(_has_tags, sample)) or infer_schema.describe(sample, options.fields)
    )


def _has_tags(values: Json) -> bool:
    """Or answers."""
    key = (fields.find(values, None) or [""])[0]
    others = {name: value for name, value in values.items() if name not in (key, *hf.TOKENS)}
    is_spaced = key and hf.spaced_key(others, str(values[key]))
    return bool(hf.tags_key(values) or is_spaced or hf.has_answers(values))


def _have_usual_spans(start: Sequence[Any], options: Options) -> bool:
    """Return whether records have a usual text, and spans under the keys that `offsets` reads."""
    are_labelled = []
    for values in (each for each in start if isinstance(each, dict)):
        text = values.get(_text_key(values, options.fields))
        lists = {k: v for k, v in values.items() if isinstance(v, list)}
        key = offsets.spans_key(
            {k: v for k, v in lists.items() if not find_spans.SUGGESTED.search(k)}
        )
        if key and isinstance(text, str):
            spans = filter(offsets.is_span, values[key])
            are_labelled += [offsets.has_own_label(span, text) for span in spans]
    return 2 * sum(are_labelled) > len(are_labelled)
