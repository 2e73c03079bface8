"""Detecting the layout of a file's records from a sample of them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from ...errors import CodecError
from .. import fields
from ..options import MAX_DEPTH, Options
from ..records import Json
from . import (
    argilla,
    dialects,
    dygie,
    hf,
    infer_offsets,
    infer_schema,
    offsets,
    packing,
)
from .detect_labels import refuse_labels
from .find_spans import SUGGESTED
from .paths import ANY, get, matches, stem, steps_of, walk
from .schema import LAYOUTS, Schema, given_layout

SAMPLE = 200  # The number of records that a layout is detected from.
_DYGIE = Schema.model_validate(
    {"sentences": "sentences", "inclusive": True}
    | {"spans": {"at": "ner.*.*", "start": "0", "end": "1", "label": "2"}}
)


def layout_of(start: Sequence[Any], options: Options, later: Iterable[Any] = ()) -> Schema | None:
    """Return the records' schema, or None if a dialect reads them. Unreadable labels are an error.

    start: The first `SAMPLE` records.
    later: The remaining records, which are read only if the first ones have no spans.
    """
    sample = _unpacked(start)
    if given := given_layout(options):
        return _completed(given, sample) if sample and options.layout else given
    if sample and dygie.recognises(sample[0]):
        _check_dygie(sample, options)
    if not sample or dialects.is_distinct(sample[0]) or any(map(_has_tags, sample)):
        return None
    if _have_usual_spans(start, options):
        layout = _schema_for_usual_keys(sample, options.fields)
    elif not (layout := _schema_with_spans(sample, options.fields)):
        has_all_records = len(start) < SAMPLE
        layout = None if has_all_records else _schema_of_later_records(sample, later, options)
        layout = layout or infer_schema.describe_loosely(sample, options.fields)
        layout = layout or _schema_without_spans(sample, options.fields)
    return layout and _without_given_offsets(layout, options)


def _schema_of_later_records(
    sample: Sequence[Json], later: Iterable[Any], options: Options
) -> Schema | None:
    """Return the schema of the records that fill a list or object which the sample leaves empty."""
    filled = {key for values in sample for key, value in values.items() if _is_filled(value)}

    def is_fuller(record: Any) -> bool:
        return any(_is_filled(x[key]) for x in _unpacked([record]) for key in x.keys() - filled)

    found = list(islice(filter(is_fuller, later), SAMPLE))
    if not found or _have_usual_spans(found, options):
        return None
    return _schema_with_spans(_unpacked(found), options.fields)


def _unpacked(start: Sequence[Any]) -> list[Json]:
    """Return the records as layout detection sees them, with packed lists of spans unpacked."""
    records = (values for values in start if isinstance(values, dict))
    return [argilla.as_answered(packing.unpacked(values)[0]) for values in records]


def _is_filled(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _text_key(values: Json, text_fields: Sequence[str] | None) -> str:
    return (fields.find(values, text_fields) or text_fields or [""])[0]


def _check_dygie(sample: Sequence[Json], options: Options) -> None:
    """Raise an error if records that look like DyGIE's have other labels or other offsets."""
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


def _schema_with_spans(sample: Sequence[Json], text_fields: Sequence[str] | None) -> Schema | None:
    """Return the named layout that fits the sample, or else an inferred one."""
    named = None if text_fields else _named_layout(sample, True)
    return named or infer_schema.describe(sample, text_fields)


def _schema_for_usual_keys(
    sample: Sequence[Json], text_fields: Sequence[str] | None
) -> Schema | None:
    """Return a schema if the usual list of spans counts tokens, or is not the only list."""
    inferred = infer_schema.describe(sample, text_fields)
    lists = inferred.spans if inferred else ()
    # Prodigy's further lists hold other annotators' versions or unannotated ranges, and no gold.
    is_prodigy = any(values.keys() & {"answer", "unannotated"} for values in sample)
    top_level = [spans for spans in lists if steps_of(spans.at).count(ANY) == 1]
    has_several_lists = len(top_level) > 1 and not is_prodigy
    return inferred if inferred and (inferred.tokens or has_several_lists) else None


def _schema_without_spans(
    sample: Sequence[Json], text_fields: Sequence[str] | None
) -> Schema | None:
    """Return the schema of records with no readable spans, if they need one to find their text."""
    first = sample[0]
    key = _text_key(first, text_fields)
    has_usual_text = isinstance(first.get(key), str)
    usual = [values[name] for values in sample if (name := offsets.list_key(values))]
    is_empty = not all(usual)
    if has_usual_text and (is_empty or any(map(offsets.is_judged, sample))):
        return None
    if not (has_usual_text or text_fields or hf.tokens_key(first)) and (
        layout := _named_layout(sample, None)
    ):
        return layout
    has_relations = any(infer_schema.relations_in(values, []) for values in sample)
    if not (has_usual_text and has_relations):
        refuse_labels(sample, key if get(first, key) else hf.tokens_key(first) or "")
    # A schema is needed if the dialects would not find the text, or would take names for spans.
    names = [first[name] for name in ("entities", "labels") if first.get(name)]
    lists_names = (
        has_usual_text and names and not any(map(_holds_numbers, names)) and "entities" in first
    )
    if key and (lists_names or (text_fields and not has_usual_text and get(first, key))):
        return Schema(
            text=key, fields=tuple(fields.find(first, text_fields) or text_fields or ())[1:]
        )
    return None


def _without_given_offsets(layout: Schema, options: Options) -> Schema:
    """Remove from a schema the conventions that `--offsets` names, so that none applies twice."""
    names = {"inclusive": "inclusive", "from1": "from_one", "utf8": "bytes"}
    given = {key: False for name, key in names.items() if name in (options.offsets or "")}
    return layout.with_changes(**given) if given and not layout.counts_tokens else layout


def _completed(layout: Schema, sample: Sequence[Json]) -> Schema:
    """Check the user's `--layout` against the sample, and add the usual text if it has none."""
    for at in (spans.at for spans in layout.spans):
        if at and not any(next(matches(values, stem(steps_of(at))), None) for values in sample):
            raise CodecError(f"None of the first records has {at!r}. Correct `at` in --layout.")
    if layout.texts or not layout.spans:
        return layout
    return layout.with_changes(text=fields.choose(sample[0], None)[0])


def _named_layout(sample: Sequence[Json], fit: bool | None) -> Schema | None:
    """Return the first named layout for which `infer_schema.fits` returns `fit`.

    Its offset convention is checked against the sample, as copies of one dataset differ in that.
    """
    layout = next(
        (layout for layout in LAYOUTS.values() if infer_schema.fits(layout, sample) is fit), None
    )
    if not layout:
        return None
    has_inclusive_token_ends = layout.inclusive and layout.tokens and not layout.spans
    if has_inclusive_token_ends and infer_schema.is_exclusive(layout, sample):
        layout = layout.with_changes(inclusive=False)
    return infer_offsets.recounted(layout, sample)


def _holds_numbers(value: Any) -> bool:
    return any(type(node) is int for _, node in walk(value, MAX_DEPTH))


def are_named_records(items: Sequence[Any], options: Options) -> bool:
    """Return whether the first items are records, judging by their shape or their keys."""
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
    """Return whether the items are records with tags, or with spans that fit one of their texts."""
    sample = _unpacked(items)
    return bool(sample) and bool(
        any(map(_has_tags, sample)) or infer_schema.describe(sample, options.fields)
    )


def _has_tags(values: Json) -> bool:
    """Return whether the record has token tags or QA answers."""
    key = (fields.find(values, None) or [""])[0]
    others = {name: value for name, value in values.items() if name not in (key, *hf.TOKENS)}
    is_spaced = key and hf.spaced_key(others, str(values[key]))
    return bool(hf.tags_key(values) or is_spaced or hf.has_answers(values))


def _have_usual_spans(start: Sequence[Any], options: Options) -> bool:
    """Return whether records have a usual text, and spans under the keys that `offsets` reads."""
    are_labelled = []
    for values in (each for each in start if isinstance(each, dict)):
        text = values.get(_text_key(values, options.fields))
        key = offsets.list_key({k: v for k, v in values.items() if not SUGGESTED.search(k)})
        if key and isinstance(text, str):
            spans = filter(offsets.is_span, values[key])
            are_labelled += [offsets.has_own_label(span, text) for span in spans]
    return 2 * sum(are_labelled) > len(are_labelled)
