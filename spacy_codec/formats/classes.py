"""Reading and changing a record's classes, and the label names that a dataset stores."""

from collections.abc import Mapping
from typing import Any

from spacy.tokens import Doc

from ..text import tags
from .records import RecordFields, record_of

_CLASS_FIELDS = ("intent", "intents", "gold_label", "label_text", "label", "labels", "accept")
# In a record with spans, these fields more often describe the text's origin than a class to learn.
_FIELDS_OF_PLAIN_TEXT = ("class", "category", "sentiment", "topic", "target")
UNLABELLED = ("", "-", "-1")  # The last two mark NLI pairs on which annotators did not agree.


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
    """Return the Doc's `cats`, or else the classes in its record, or None if it has no class."""
    record = record_of(doc)
    if doc.cats:
        return dict(doc.cats)
    if record.get("jsonl", {}).get("key") == "labels" and not (doc.ents or doc.spans):
        return {}  # An empty `labels` list was read as spans, but it also says "no classes".
    if not (field := class_field(doc)) or record["meta"].get("answer") in ("reject", "ignore"):
        return None
    label_names = record.get("jsonl", {}).get("classes", {}).get(field, ())

    def name_of(label: Any) -> str:
        is_index = type(label) is int and 0 <= label < len(label_names)
        return label_names[label] if is_index else str(label).strip()

    value = record["meta"][field]
    names = list(map(name_of, value if isinstance(value, list | tuple) else [value]))
    return None if set(names).intersection(UNLABELLED) else dict.fromkeys(names, 1.0)


def _are_classes(value: object) -> bool:
    members = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(member, str | int) for member in members)


def rename_classes(record: RecordFields, rename: Mapping[str, str]) -> None:
    """Apply a renaming of span labels to the dataset's label names. Text classes are unchanged."""
    if not rename:
        return
    format_data = record.get("jsonl", {})
    if "names" in format_data:
        format_data["names"] = _renamed(format_data["names"], rename)
        record.get("verbatim", {}).pop("tags", None)  # They hold the old label names.
    for key, names in format_data.get("classes", {}).items():
        if isinstance(names, dict) and key != "relations":
            format_data["classes"][key] = _renamed(names, rename)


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
    """Return the sorted names of a record's classes, or None if it does not state any."""
    for holder, key in _tool_choices(doc):
        return tuple(sorted(map(str, holder[key])))
    if (scores := classes_of(doc)) is None:
        return None
    if abs(sum(scores.values()) - 1) < 0.01:  # The classes exclude each other.
        return (max(scores, key=scores.__getitem__),)
    return tuple(sorted(name for name, score in scores.items() if score >= 0.5))


def set_classes(doc: Doc, names: tuple[str, ...]) -> None:
    """Change a record's classes, in each field and form in which it states them."""
    if (class_names(doc) or ()) == names:
        return
    record, field, locations = record_of(doc), class_field(doc), _tool_choices(doc)
    meta, format_data = record.get("meta", {}), record.get("jsonl", {})
    if doc.cats or not (field or locations):
        lists_all = any(score != 1 for score in doc.cats.values())
        doc.cats = dict.fromkeys(doc.cats if lists_all else (), 0.0) | dict.fromkeys(names, 1.0)
        locations += [(meta, "prediction")] if "prediction" in meta else []
    elif field:
        copies = [key for key in (field, *_CLASS_FIELDS) if meta.get(key) == meta[field]]
        holders = (meta, format_data.get("data", {}))  # Label Studio's fields are in both.
        locations += [(holder, key) for holder in holders for key in copies if key in holder]
    for holder, key in locations:
        holder[key] = _in_form_of(
            holder[key], names, list(format_data.get("classes", {}).get(key, ()))
        )


def _in_form_of(old: Any, names: tuple[str, ...], label_names: list[str]) -> Any:
    """Return classes in the form of a field's old value: one or a list, and names or numbers."""
    is_list = isinstance(old, list | tuple)
    values: list[Any] = list(names)
    if any(type(each) is int for each in (old if is_list else [old])):
        numbers = {name: int(name) for name in names if name.isdecimal()}
        numbers |= {name: number for number, name in enumerate(label_names)}
        values = [numbers.get(name, name) for name in names]
    return values if is_list or len(values) > 1 else next(iter(values), "")


def _tool_choices(doc: Doc) -> list[tuple[dict[str, Any], str]]:
    """Return the object and key of each list of classes chosen in Label Studio or Prodigy."""
    record = record_of(doc)
    results = record.get("jsonl", {}).get("annotation", {}).get("result") or ()
    controls = _CLASS_FIELDS + _FIELDS_OF_PLAIN_TEXT
    of_classes = (result for result in results if str(result.get("from_name")).lower() in controls)
    values = (result.get("value") or {} for result in of_classes)
    locations = [(value, "choices") for value in values if "start" not in value]
    locations.append((record.get("meta", {}), "accept"))
    return [(holder, key) for holder, key in locations if isinstance(holder.get(key), list | tuple)]
