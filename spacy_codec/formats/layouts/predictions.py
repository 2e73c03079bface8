"""What a record holds that is no gold label of its text: guesses, and what people turned down.

Such fields are set aside. They are written back beside the text as it was read, and no other.
"""

import warnings

from ...text import tags
from ..records import Json
from ..resolver import ReadState
from . import offsets
from .find_spans import SUGGESTED

_HASHES = ("_input_hash", "_task_hash")  # By these, Prodigy would take a translation as seen.


def set_aside(values: Json, state: ReadState) -> Json:
    """Take them out of a record's fields."""
    suggested = [
        key for key, value in values.items() if SUGGESTED.search(key) and _are_labels(value)
    ]
    aside = {key: values.pop(key) for key in (*_HASHES, *suggested) if key in values}
    key = offsets.spans_key({k: v for k, v in values.items() if isinstance(v, list)})
    is_unseen = values.get("status") == "Default" and not values.get(key or "")  # In Argilla.
    is_declined = values.get("answer") in offsets.DECLINED or values.get("status") == "Discarded"
    if key and (is_declined or is_unseen):
        aside[key] = values.pop(key)
    is_labelled = (key and not is_unseen) or any(map(_are_labels, values.values()))
    if suggested and not (is_labelled or is_declined) and takes_suggestions(state):
        values[suggested[0]] = aside.pop(suggested[0])
    return aside


def takes_suggestions(state: ReadState) -> bool:
    """For a record that has no other labels."""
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
