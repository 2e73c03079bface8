"""Setting aside annotations that are not gold: a model's predictions, and rejected spans.

They are written back only beside the original text, and never beside a translation.
"""

import warnings

from ...text import tags
from ..records import Json
from ..resolver import ReadState
from . import offsets
from .find_spans import SUGGESTED

_HASHES = ("_input_hash", "_task_hash")  # With these, Prodigy would skip a translation as seen.


def set_aside(values: Json, state: ReadState) -> Json:
    """Remove such fields from a record, and return them."""
    suggested = [
        key for key, value in values.items() if SUGGESTED.search(key) and _are_labels(value)
    ]
    aside = {key: values.pop(key) for key in (*_HASHES, *suggested) if key in values}
    key = offsets.list_key(values)
    is_unseen = values.get("status") == "Default" and not values.get(key or "")  # In Argilla.
    is_declined = values.get("answer") in offsets.DECLINED or values.get("status") == "Discarded"
    if key and (is_declined or is_unseen):
        aside[key] = values.pop(key)
    is_labelled = (key and not is_unseen) or any(map(_are_labels, values.values()))
    if suggested and not (is_labelled or is_declined) and takes_suggestions(state):
        values[suggested[0]] = aside.pop(suggested[0])
    return aside


def takes_suggestions(state: ReadState) -> bool:
    """Return whether predictions stand in for a record's missing labels. If not, warn."""
    if not state.options.suggestions:
        warnings.warn(
            "Some records have only a model's predictions, so they count as unannotated. "
            "Add --suggestions to take those as labels.",
            stacklevel=1,
        )
    return state.options.suggestions


def _are_labels(value: object) -> bool:
    if not (isinstance(value, list) and value):
        return False
    return tags.are_tags(value) or all(map(offsets.is_span, value))
