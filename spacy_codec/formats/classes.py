"""A record's classes, and the names by which a dataset numbers its classes, tags and labels."""

from collections.abc import Mapping
from typing import Any

from spacy.tokens import Doc

from ..text import tags
from .records import record_of

_CLASS_FIELDS = ("intent", "intents", "gold_label", "label_text", "label", "labels", "accept")
# Beside spans, these more often describe where a text came from than what to learn.
_FIELDS_OF_PLAIN_TEXT = ("class", "category", "sentiment", "topic", "target")
_UNLABELLED = ("", "-", "-1")


def class_field(doc: Doc) -> str | None:
    """Return the name of the record's field that holds its class or its list of classes."""
    record = record_of(doc)
    meta, has_spans = record.get("meta", {}), doc.has_annotation("ENT_IOB") or doc.spans
    names = {key.lower(): key for key, value in meta.items() if _are_classes(value)}
    usual = _CLASS_FIELDS if has_spans else _CLASS_FIELDS + _FIELDS_OF_PLAIN_TEXT
    if found := next((names[name] for name in usual if name in names), None):
        return found
    is_only_other_column = record.get("table", {}).get("header") is False and len(meta) == 1
    return next(iter(names), None) if is_only_other_column else None


def classes_of(doc: Doc) -> dict[str, float] | None:
    """Return the Doc's `cats`, or else the classes in its record. None if it is unclassified."""
    record = record_of(doc)
    if doc.cats:
        return dict(doc.cats)
    if record.get("jsonl", {}).get("key") == "labels" and not (doc.ents or doc.spans):
        return {}  # An empty list could be of spans or of classes, and was read as the former.
    if not (field := class_field(doc)) or record["meta"].get("answer") in ("reject", "ignore"):
        return None
    value, names = record["meta"][field], record.get("jsonl", {}).get("classes", {}).get(field, ())
    given = value if isinstance(value, list | tuple) else [value]
    named = [names[x] if type(x) is int and 0 <= x < len(names) else str(x).strip() for x in given]
    return None if set(named).intersection(_UNLABELLED) else dict.fromkeys(named, 1.0)


def _are_classes(value: object) -> bool:
    members = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(member, str | int) for member in members)


def rename_classes(doc: Doc, rename: Mapping[str, str]) -> Doc:
    """Make them follow its spans' new labels. Those of the record as a whole stay."""
    if not rename:
        return doc
    record = record_of(doc)
    format_data = record.get("jsonl", {})
    if "names" in format_data:
        format_data["names"] = _renamed(format_data["names"], rename)
        record.get("verbatim", {}).pop("tags", None)  # Or the old numbers could be written.
    for key, names in format_data.get("classes", {}).items():
        if isinstance(names, dict) and key != "relations":
            format_data["classes"][key] = _renamed(names, rename)
    return doc


def _renamed(names: Any, rename: Mapping[str, str]) -> Any:
    if isinstance(names, dict):
        return {key: _renamed(inner, rename) for key, inner in names.items()}
    return list(dict.fromkeys(_new_name(name, rename) for name in names))


def _new_name(name: str, rename: Mapping[str, str]) -> str:
    tag = tags.normal(name)
    if tags.is_tag(name) and tag[2:] in rename:
        return tag[:2] + rename[tag[2:]]
    return rename.get(name, name)


def class_names(doc: Doc) -> tuple[str, ...] | None:
    """Return the sorted names of the classes that a record is in. None if it does not say."""
    for holder, key in _tool_choices(doc):
        return tuple(sorted(map(str, holder[key])))
    if (scores := classes_of(doc)) is None:
        return None
    if abs(sum(scores.values()) - 1) < 0.01:  # The classes exclude each other.
        return (max(scores, key=scores.__getitem__),)
    return tuple(sorted(name for name, score in scores.items() if score >= 0.5))


def set_classes(doc: Doc, names: tuple[str, ...]) -> None:
    """Put a record in these classes, wherever and in whichever form it states its own."""
    if (class_names(doc) or ()) == names:
        return
    record, field, places = record_of(doc), class_field(doc), _tool_choices(doc)
    meta, format_data = record.get("meta", {}), record.get("jsonl", {})
    if doc.cats or not (field or places):
        lists_all = any(score != 1 for score in doc.cats.values())
        doc.cats = dict.fromkeys(doc.cats if lists_all else (), 0.0) | dict.fromkeys(names, 1.0)
        places += [(meta, "prediction")] if "prediction" in meta else []
    elif field:
        copies = [key for key in (field, *_CLASS_FIELDS) if meta.get(key) == meta[field]]
        holders = (meta, format_data.get("data", {}))  # Label Studio's fields are in both.
        places += [(holder, key) for holder in holders for key in copies if key in holder]
    for holder, key in places:
        holder[key] = _like(holder[key], names, list(format_data.get("classes", {}).get(key, ())))


def _like(old: Any, names: tuple[str, ...], numbered: list[str]) -> Any:
    """Return classes in the form of a field's old value: one or a list, and names or numbers."""
    is_list = isinstance(old, list | tuple)
    values: list[Any] = list(names)
    if any(type(each) is int for each in (old if is_list else [old])):
        numbers = {name: int(name) for name in names if name.isdecimal()}
        numbers |= {name: number for number, name in enumerate(numbered)}
        values = [numbers.get(name, name) for name in names]
    return values if is_list or len(values) > 1 else next(iter(values), "")


def _tool_choices(doc: Doc) -> list[tuple[dict[str, Any], str]]:
    """Return each object and key that lists the classes chosen in Label Studio or Prodigy."""
    record = record_of(doc)
    results = record.get("jsonl", {}).get("annotation", {}).get("result") or ()
    controls = _CLASS_FIELDS + _FIELDS_OF_PLAIN_TEXT
    values = (x.get("value") or {} for x in results if str(x.get("from_name")).lower() in controls)
    places = [(value, "choices") for value in values if "start" not in value]
    places.append((record.get("meta", {}), "accept"))
    return [(holder, key) for holder, key in places if isinstance(holder.get(key), list | tuple)]
