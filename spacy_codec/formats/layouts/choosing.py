"""Which layout a file's records have, from the first of them."""

import json
from collections.abc import Sequence
from typing import Any

from ...errors import CodecError
from .. import fields, stale
from ..files import brief
from ..lines.text import labelled_line
from ..options import Options
from ..records import Json
from . import dialects, guessing, hf, offsets
from .description import LAYOUTS, Description, given_layout
from .paths import ANY, get, joined, matches

SAMPLE = 200  # Records.
RARE = 0.1  # In so few of them, a field may look like labels by chance.


def layout_of(start: Sequence[Any], options: Options) -> Description | None:
    """None for the dialects that need no description. Labels that cannot be read are an error."""
    sample = [guessing.unpacked(values)[0] for values in start if isinstance(values, dict)]
    if given := given_layout(options):
        if given.texts or not (given.spans and sample):
            return given
        return given.model_validate(given.plain() | {"text": fields.choose(sample[0], None)[0]})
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
    if has_usual_text and any(offsets.spans_key(x) or offsets.is_judged(x) for x in sample):
        return None
    if not (has_usual_text or wanted or hf.tokens_key(first)) and (layout := _row(sample, None)):
        return layout
    _refuse_labels(sample, key)
    is_deep = wanted and not has_usual_text and get(first, key)
    return Description(text=key, fields=wanted[1:]) if wanted and is_deep else None


def _row(sample: Sequence[Json], fit: bool | None) -> Description | None:
    return next((row for row in LAYOUTS.values() if guessing.fits(row, sample) is fit), None)


def records_within(top: Any, options: Options) -> str | None:
    """The path of the records, in a file that is one object but no record itself."""
    given = given_layout(options)

    def is_record(values: Any) -> bool:
        if not isinstance(values, dict):
            return False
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
    items = values[key] if key else []
    is_other = (
        items and guessing.span_lists([{"spans": items}]) and not any(map(offsets.is_span, items))
    )
    return bool(items) and not is_other


def _refuse_labels(sample: Sequence[Json], key: str) -> None:
    strings = [name for name, value in sample[0].items() if isinstance(value, str)]
    key = (
        key or hf.tokens_key(sample[0]) or max(strings, key=lambda x: len(sample[0][x]), default="")
    )
    found = [each for values in sample if (each := _labels_in(values, key))]
    seen = found[0] if len(found) > RARE * len(sample) else None
    marked = [text for values in sample if labelled_line([text := str(get(values, key))])]
    if not seen and isinstance(get(sample[0], key), str) and 2 * len(marked) > len(sample):
        seen = f"The text holds labels, as in {brief(marked[0])}"
    if seen:
        plain = json.dumps({"tokens" if isinstance(get(sample[0], key), list) else "text": key})
        raise CodecError(
            f"{seen}, in a layout that is not known. Describe it with --layout, as docs/layouts.md "
            f"shows. To read only the text, add --layout '{plain}'."
        )


def _labels_in(values: Json, key: str) -> str | None:
    text = get(values, key) or ""
    text = " ".join(map(str, text)) if isinstance(text, list) else str(text)
    own = {k: v for k, v in values.items() if k != key and not guessing.NO_SPANS.search(k)}
    name = stale.holds_labels(own, text)
    return name and f"The field {name!r:.60} holds labels, such as {brief(own[name])}"
