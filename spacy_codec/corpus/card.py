"""What a dataset says of itself: its source, its models, their licences, its size and quality."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import yaml

from .. import __version__, languages
from ..files.writing import is_ours, replacing
from .workspace import commits_in

CARD, UNKNOWN = "README.md", "not known"
_DATA_FILES = ".huggingface.yaml"  # `load_dataset` reads it as it does a card's header.
_SPLITS = {"validation": "valid(ation)?|val|dev", "test": "test(ing)?|eval(uation)?"}


def card_of(
    origin: Mapping[str, str], patterns: Mapping[str, str], manifests: Sequence[dict[str, Any]]
) -> str:
    """`patterns` has each split's files, and `manifests` its run."""
    settings = manifests[0]["settings"]
    source, target = settings["source_lang"] or "en", settings["target_lang"]
    limit = max(each["settings"]["limit"] or 0 for each in manifests)
    licence = origin.get("license", UNKNOWN)
    header = {
        "language": [languages.short(target)],
        "language_creators": ["found" if "onto" in manifests[0]["inputs"] else "machine-generated"],
        "annotations_creators": ["machine-generated"],
        "tags": ["spacy-codec"],
        **_configs({split: [pattern] for split, pattern in patterns.items()}),
    }
    name = (
        f"[{_cell(origin['name'])}]({origin['url']})" if "url" in origin else _cell(origin["name"])
    )
    revision = f", revision {origin['revision']}" if "revision" in origin else ""
    models = {(x["role"], x["name"]): x for each in manifests for x in makers(each["models"])}
    rows = [[role, name, x.get("revision", ""), x["license"]] for (role, name), x in models.items()]
    behind = {name: None for each in manifests for name in each["counts"]["left_behind"]}
    return "\n\n".join(
        [
            f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---",
            f"# {_cell(origin['name'])} in {languages.name(target)}",
            f"The source is {name}{revision}, in {languages.name(source)}. Its licence is "
            f"{_cell(licence)}. spacy-codec {__version__} carried its labels over to the "
            "translation. They are model-labelled, and nobody has reviewed them here."
            + f" This is a trial, of each split's first {limit} records." * bool(limit)
            + f" Not kept: {_cell(', '.join(behind))}." * bool(behind),
            "## Models",
            _table(["Role", "Name", "Revision", "Licence"], rows) if rows else "None was used.",
            "The source's licence and the models' may limit how this dataset can be used.",
            "## Size and quality",
            _table(
                ["Split", "Records read", "Written", "Spans", "Dropped", "Estimated precision"],
                [
                    [split, *_counts(x["counts"])]
                    for split, x in zip(patterns, manifests, strict=True)
                ],
            ),
            "The precision is estimated from the spans' confidences, and was not measured. It "
            "knows nothing of mistakes in the source's labels.\n",
        ]
    )


def _counts(counts: dict[str, Any]) -> list[str]:
    precision = counts["estimated_precision"]
    numbers = (f"{counts[key]:,}" for key in ("read", "written", "placed", "dropped"))
    return [*numbers, "no spans" if precision is None else f"{precision:.0f}%"]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    return re.sub(r"[][\\`*<>|]", r"\\\g<0>", " ".join(text.split()))


def _configs(files: Mapping[str, list[str]]) -> dict[str, Any]:
    listed = [{"split": split, "path": paths} for split, paths in files.items()]
    return {"configs": [{"config_name": "default", "data_files": listed}]}


def name_data_files(folder: Path) -> None:
    """Or `load_dataset` takes the files beside a Parquet output for data. A user's list stays."""
    path, files = folder / _DATA_FILES, dict[str, list[str]]()
    if "configs" in _header(folder / CARD) or (path.exists() and not is_ours(path, "listing")):
        return
    for file in sorted(folder.glob("[!.]*.parquet")):
        words = re.findall("[a-z]+", file.stem.lower())
        named = (x for x, names in _SPLITS.items() if any(re.fullmatch(names, w) for w in words))
        files.setdefault(next(named, "train"), []).append(glob.escape(file.name))
    with replacing(path, "listing") as draft:
        draft.write_text(yaml.safe_dump(_configs(files)), "utf-8")


def makers(models: dict[str, Any]) -> Iterator[dict[str, str]]:
    """The models that a manifest names."""
    commits = commits_in(models)
    for role in ("translator", "model", "back_model", "encoder", "nlp"):
        if name := str(models.get(role) or "").removeprefix("hf:"):
            name = next((known for known in commits if name.startswith(f"{known} ")), name)
            yield model_entry(name, commits.get(name, ""), role)


def model_entry(name: str, revision: str, role: str) -> dict[str, str]:
    """A folder has a revision of the same form as the hub's, but it means nothing to others."""
    from transformers.utils import cached_file

    is_local = Path(name).exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)
    if is_local or not re.fullmatch("[0-9a-f]{40}", revision):
        own = PurePath(name).name if is_local else name
        return {"name": own, "role": role, "license": licence_in(Path(name, CARD))}
    entry = {"name": name, "role": role, "license": UNKNOWN, "revision": revision}
    with suppress(OSError, ValueError):
        entry["license"] = licence_in(Path(str(cached_file(name, CARD, revision=revision))))
    return entry | {"url": f"https://huggingface.co/{name}/tree/{revision}"}


def licence_in(card: Path) -> str:
    given = _header(card).get("license") or UNKNOWN
    return ", ".join(map(str, given)) if isinstance(given, list) else str(given)


def _header(card: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, LookupError, yaml.YAMLError):
        if isinstance(header := yaml.safe_load(card.read_text("utf-8").split("---")[1]), dict):
            return header
    return {}
