"""Migrating what is stored on a Doc: its projection, and the data of the format that it is from."""

from typing import Any

Json = dict[str, Any]

_RECORDS_PLACEHOLDER = "\0records"
_LISTS_SINCE_4 = (
    "unannotated",
    "left_out",
    "suggested",
    "relations",
    "unlinked",
    "source_tokens",
    "word_links",
    "notes",
    "left_behind",
    "offered",
    "dockets",
)


def projection(stored: Json) -> Json:
    """Return a stored projection in the latest version.

    Users' programs read these keys too, so a version may only add to them.
    """
    if stored["version"] == 1:
        stored = stored | {
            "version": 2,
            "placed": [{**span, "runners_up": []} for span in stored["placed"]],
            "dropped": [
                {**span, "new_label": span["label"], "runners_up": []} for span in stored["dropped"]
            ],
            "incomplete": "mark",
            "reviews": ["unreviewed"] * len(stored["sentences"]),
        }
    if stored["version"] == 2:
        stored = stored | {"version": 3, "flagged": "keep"}
    if stored["version"] == 3:
        added: Json = {"is_tagged": True, "is_classified": False, "linker": "", "unrevised": None}
        stored = stored | {"version": 4, **added, **{key: [] for key in _LISTS_SINCE_4}}
    if stored["version"] == 4:
        stored = stored | {"version": 5, "classes": None, "models": []}
    return stored


def format_data(record: Any, has_relations: bool) -> None:
    """Rewrite a Doc's `codec_record`, in place, in the form that today's writers expect."""
    jsonl, webanno = record.get("jsonl", {}), record.get("webanno", {})
    if jsonl.pop("doccano", False):  # Release 0.1 had a flag in place of the keys' names.
        jsonl.setdefault("span_keys", ("start_offset", "end_offset", "label"))
    if "SP" in webanno:  # Release 0.2 had one span layer and one relation layer.
        span_layer, relation_layer = webanno.pop("SP"), webanno.pop("RL", None)
        webanno["layers"] = [f"SP={span_layer}"]
        if relation_layer and has_relations:
            webanno["layers"].append(f"RL={relation_layer}|BT_{span_layer.partition('|')[0]}")


def location_of_records(wrapper: Any, depth: int = 2) -> list[Any]:
    """Return where release 0.2 marked that a JSON wrapper's records belong, or an empty list."""
    if wrapper == _RECORDS_PLACEHOLDER:
        return [None]
    if depth and isinstance(wrapper, dict | list | tuple):
        for key, member in wrapper.items() if isinstance(wrapper, dict) else enumerate(wrapper):
            if location := location_of_records(member, depth - 1):
                return [key, *location]
    return []
