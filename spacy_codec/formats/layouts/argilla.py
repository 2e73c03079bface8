"""Argilla 2's exports, in which only a submitted response is an annotation.

A nested record has `responses`, with a list for each question, and only the record has a `status`.
A flat one, as on the hub, has the lists `<question>.responses` and `<question>.responses.status`.
"""

import warnings
from typing import Any

from ..records import Json
from ..resolver import ReadState
from . import offsets, predictions
from .paths import ANY, matches

_FLAT = ".responses"
_SUGGESTION = ".suggestion"


def keep_submitted(values: Json, state: ReadState) -> Json:
    """Reduce each span question to its first submitted response, or to none.

    RETURNS: The original values of the fields that were changed or removed.
    """
    if not state.layout:
        return {}
    changes = _flat(values, state) | _nested(values, state)
    as_read = {key: values[key] for key in changes if key in values and values[key] != changes[key]}
    values.update(changes)
    suggested = [key.removesuffix(_FLAT) + _SUGGESTION for key in changes]
    suggested += ["suggestions"] if _suggested(values) else []
    return as_read | {key: values.pop(key) for key in suggested if key in values}


def _holds_spans(value: Any) -> bool:
    return isinstance(value, list) and all(map(offsets.is_span, value))


def _first_submitted(answers: list[Any], statuses: list[Any], record_status: Any) -> list[int]:
    """Return the index of the first submitted answer in a list, which is empty if there is none."""
    if any(statuses):
        return [n for n, status in enumerate(statuses[: len(answers)]) if status == "submitted"][:1]
    if record_status == "completed" and any(answer != answers[0] for answer in answers):
        warnings.warn(
            "Some records have several responses, and the export does not say which were "
            "submitted. The first is read. Argilla's to_datasets() and to_hub() keep their status.",
            stacklevel=1,
        )
    return [0] if answers and record_status != "pending" else []


def _flat(values: Json, state: ReadState) -> Json:
    """Return the fields to replace in a flat record."""
    changes: Json = {}
    for key in (key for key in values if key.endswith(_FLAT)):
        answers, given = values[key] or [], values.get(f"{key}.status")
        if not (isinstance(answers, list) and all(x is None or _holds_spans(x) for x in answers)):
            continue
        kept = _first_submitted(
            answers, given if isinstance(given, list) else [], values.get("status")
        )
        for name in (key, f"{key}.users", f"{key}.status"):
            if isinstance(values.get(name), list) or name == key:
                changes[name] = [x for n, x in enumerate(values[name] or ()) if n in kept] or None
        suggestion = values.get(key.removesuffix(_FLAT) + _SUGGESTION)
        if not kept and _is_taken(suggestion, state):
            changes[key] = [suggestion]
    return changes


def _nested(values: Json, state: ReadState) -> Json:
    """Return the fields to replace in a nested record."""
    responses = values.get("responses")
    if not (isinstance(responses, dict) and isinstance(values.get("fields"), dict)):
        return {}
    responses = dict(responses)
    for question, given in list(responses.items()):
        if not (isinstance(given, list) and all(isinstance(each, dict) for each in given)):
            continue
        answers = [response.get("value") for response in given]
        if all(answer is None or _holds_spans(answer) for answer in answers):
            statuses = [response.get("status") for response in given]
            kept = _first_submitted(answers, statuses, values.get("status"))
            responses[question] = [given[n] for n in kept]
    for question, spans in _suggested(values).items():
        if not responses.get(question) and _is_taken(spans, state):
            responses[question] = [{"value": spans}]
    return {"responses": responses}


def _suggested(values: Json) -> Json:
    """Return the spans that a nested record has as suggestions, by question."""
    found = matches(values, ("suggestions", ANY, "value"))
    return {keys[1]: spans for keys, spans in found if spans and _holds_spans(spans)}


def as_answered(values: Json) -> Json:
    """Return a record with suggestions in place of missing responses, for layout detection."""
    if not isinstance(responses := values.get("responses"), dict):
        return values
    suggested = {question: [{"value": x}] for question, x in _suggested(values).items()}
    given = {question: each for question, each in responses.items() if each}
    return values | {"responses": responses | suggested | given}


def _is_taken(suggestion: Any, state: ReadState) -> bool:
    return bool(suggestion) and _holds_spans(suggestion) and predictions.takes_suggestions(state)
