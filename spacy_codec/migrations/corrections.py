"""Migrating the corrections that the review page saves. `state/files.mjs` does so for the page."""

import json
from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]


def correction(
    entry: Json, corpus: str, labels: Sequence[str], suggested: Sequence[tuple[str, str]]
) -> Json | None:
    """Return the id, round, verdict and spans of an entry of version 1, or None if it is damaged.

    Such an entry lists offsets for each source span of its sentence, and then for each suggestion.

    corpus: The fingerprint that the entry's file names.
    labels: The labels of the sentence's source spans.
    suggested: The label and group of each suggestion. Another run may have suggested more.
    """
    places, verdict = entry.get("places"), entry.get("verdict")
    listed = [{"label": label, "source": index} for index, label in enumerate(labels)]
    listed += [{"label": label, "group": group} for label, group in suggested]
    if not isinstance(places, list) or verdict not in ("accepted", "corrected", "rejected"):
        return None
    if verdict != "rejected" and (len(places) < len(labels) or any(places[len(listed) :])):
        return None
    spans = []
    for span, place in zip(listed, places, strict=False):
        match place:
            case [start, end]:
                spans.append({"start": start, "end": end, **span})
            case _ if place is not None:
                return None
    id = f"{corpus} {verdict} {_compact(places)} {_compact(entry.get('audit'))}"
    return {"id": id, "round": 1, "verdict": verdict, "spans": spans}


def _compact(value: object) -> str:
    """Return JSON as the page writes it, so that both give an old decision the same id."""
    return json.dumps(value, separators=(",", ":"))
