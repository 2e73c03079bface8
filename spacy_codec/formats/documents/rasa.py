"""Rasa's YAML. Each example is a record, and the first record also carries the rest of the file."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar

import yaml
from spacy.tokens import Doc

from ...errors import CodecError
from ...text.words import split_overlapping
from .. import files, inline, records
from ..files import Entry, LineError, require
from ..options import Options
from ..records import CharSpan, Json

_ENTITY = re.compile(
    r"\[(?P<text>[^][]+)\](?:\((?P<label>[^():]+)(?::(?P<value>[^()]+))?\)"
    r"|(?P<json>\{[^{}]*\}|\[\s*\{[^][]*\}\s*\]))"
)
# Rasa also reads `[a][b]` as an entity, and starts one at an earlier open bracket, as in `:-[`.
_ENTITY_AS_RASA_READS = re.compile(
    r"(?:\[[^][]*)?\[(?P<text>[^][]+)\](?:\([^)]+\)|\{[^}]+\}|\[[^]]*\])"
)
# Rasa reads YAML 1.2, in which `no` is a string. These scalars are not, unless they are quoted.
_TYPED = re.compile(
    r"(true|True|TRUE|false|False|FALSE|null|Null|NULL|~|[-+]?\.(inf|Inf|INF|nan|NaN|NAN)"
    r"|[-+]?(\d[\d_]*(\.[\d_]*)?|\.[\d_]+)([eE][-+]?\d+)?|[-+]?0[box][\da-fA-F_]+"
    r"|\d{4}-\d\d?-\d\d?([Tt ]\d\d?:[-+\d:.Z ]+)?)\Z"
)
_BARE = "!bare "  # A record stores such a scalar with this prefix, to keep its type and spelling.


class _Loader(yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):  # type: ignore[misc]
    yaml_implicit_resolvers: ClassVar[Json] = {}


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^$"), [""])
_Loader.add_implicit_resolver(_BARE, _TYPED, None)
_Loader.add_constructor(_BARE, lambda loader, node: _BARE + node.value)


def read(path: Path, lang: str, options: Options) -> Iterator[Entry]:
    top = _load(files.whole(path, options))
    items = require(top, "nlu", list)
    intents = [item for item in items if isinstance(item, dict) and "intent" in item]
    rest = {**top, "nlu": [x for x in items if not (isinstance(x, dict) and "intent" in x)]}
    for item in intents:
        name = require(item, "intent", str, "").removeprefix(_BARE)
        examples = item.get("examples") or []
        if isinstance(examples, str):
            examples = list(_listed(examples, path, name))
        head = {key: value for key, value in item.items() if key not in ("intent", "examples")}
        for number, example in enumerate(require({"examples": examples}, "examples", list), 1):
            format_data, rest = {"head": head, "rest": rest}, {}
            yield (
                f"intent {name}, example {number}",
                partial(_parse, example, name, format_data, lang),
            )


def _listed(block: str, path: Path, intent: str) -> Iterator[str]:
    """Yield the examples in a literal block, in which each line starts with a dash."""
    for line in block.splitlines():
        if line.startswith("-"):
            yield line[1:].strip(" ")
        elif line.strip() and not line.lstrip().startswith("#"):
            warnings.warn(
                f"{path}, intent {intent}: Lines that do not start with '-' are skipped, as in "
                "Rasa. Start each example with one, and indent them alike.",
                stacklevel=1,
            )


def _load(text: str) -> Any:
    """Parse YAML, refusing aliases and deep nesting, which could exhaust memory."""
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > 50:
                message = "The YAML has an alias, or is nested too deeply. Write it out plainly."
                raise LineError(message, event.start_mark.line + 1)
        return files.json_copy(yaml.load(text, _Loader))
    except (yaml.YAMLError, TypeError, AttributeError, LookupError, ValueError) as error:
        if isinstance(error, CodecError):
            raise
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        problem = getattr(error, "problem", None) or error
        raise LineError(f"Invalid YAML ({problem!s:.80}). Correct it.", line) from None


def _parse(example: Any, intent: str, format_data: Json, lang: str) -> Doc:
    if isinstance(example, dict):
        format_data = {**format_data, "example": example}
        example = require(example, "text", str).strip()
    line = require({"example": example}, "example", str, "").removeprefix(_BARE)
    text, found = inline.unbracketed(line, _ENTITY)
    spans = []
    details: Json = {}
    for start, end, match in found:
        given = files.parse_json(match["json"]) if match["json"] else {"entity": match["label"]}
        for entity in given if isinstance(given, list) else [given]:
            label, id = require(entity, "entity", str), ""
            if len(entity) > 1 or match["value"]:  # Keep its role, group or value.
                id = f"#{len(details)}"
                details[id] = entity | ({"value": match["value"]} if match["value"] else {})
            spans.append(CharSpan(start, end, label, id=id))
    doc = records.build(
        lang, text, {"rasa": {**format_data, "details": details}}, records.assign_groups(spans)
    )
    return records.with_intent(doc, intent)


def write(docs: Iterable[Doc], path: Path, options: Options) -> Iterator[CharSpan]:
    docs = iter(docs)
    first = list(islice(docs, 1))
    rest = dict(_format_data(first[0]).get("rest") or {"version": "3.1"}) if first else {}
    others, current = rest.pop("nlu", []), None
    with files.create(path) as file:
        file.write(f"{_yaml(rest)}nlu:{'' if first else ' []'}\n")
        for doc in chain(first, docs):
            format_data = _format_data(doc)
            line, lost = _example(doc, format_data.get("details", {}))
            yield from lost
            head = {"intent": records.intent_of(doc) or "unknown", **format_data.get("head", {})}
            is_listed = "example" in format_data
            if (head, is_listed) != current:
                file.write(f"{_yaml([head])}  examples:{'' if is_listed else ' |'}\n")
                current = head, is_listed
            item = _yaml([{**format_data["example"], "text": line}]) if is_listed else f"- {line}\n"
            file.writelines(f"    {part}\n" for part in item.split("\n")[:-1])
        file.write(_yaml(others))


def _format_data(doc: Doc) -> Json:
    return records.record_of(doc).get("rasa", {})


def _example(doc: Doc, details: Json) -> tuple[str, list[CharSpan]]:
    """Return a Doc's text with Rasa's entity markup, and the spans that it cannot mark."""
    spans = records.mentions_of(doc)

    def wrap(text: str, span: CharSpan) -> str:
        together = [each for each in spans if each[:2] == span[:2]]
        entities = [{**details.get(each.id, {}), "entity": each.label} for each in together]
        if entities == [{"entity": span.label}] and not re.search("[():]", span.label):
            return f"[{text}]({span.label})"
        return f"[{text}]{files.to_json(entities if entities[1:] else entities[0])}"

    _, line, rest = inline.bracketed(doc, _ENTITY_AS_RASA_READS, wrap)
    placed = {span[:2] for span in split_overlapping(spans)[0]}
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line), [x for x in rest if x[:2] not in placed]


class _Dumper(yaml.SafeDumper):
    """A dumper that writes multi-line strings as literal blocks, as Rasa needs for examples."""

    def represent_str(self, data: str) -> Any:
        if data.startswith(_BARE) and _TYPED.match(bare := data.removeprefix(_BARE)):
            return self.represent_scalar(self.resolve(yaml.ScalarNode, bare, (True, False)), bare)
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)


_Dumper.add_implicit_resolver(_BARE, _TYPED, None)
_Dumper.add_representer(str, _Dumper.represent_str)


def _yaml(value: Any) -> str:
    style: Json = {"allow_unicode": True, "sort_keys": False, "width": 10**9}
    return yaml.dump(files.json_copy(value), Dumper=_Dumper, **style) if value else ""
