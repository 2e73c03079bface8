"""A dataset's card: its source, its models, their licences, its size and its quality."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import yaml

from .. import __version__, languages
from ..files.privacy import without_paths
from ..files.writing import is_unedited_output, replacing
from ..models.licences import CARD, UNKNOWN, folder_licence, header_of, hub_licence
from .manifest import Manifest, commits_in
from .writer import FAILURES

LICENSE = "_license"  # In a manifest's `models`, this ends the key of a local model's licence.
DATA_FILES = ".huggingface.yaml"  # `load_dataset` reads it as it does a card's header.
_SPLITS = {
    "validation": "valid(ation)?|val|dev(el(opment)?)?",
    "test": "(dev)?test(ing|a|b)?|eval(uation)?",
}
_MARKED = (
    "The evaluation splits keep the records whose translation is doubtful or that lost a span, "
    f"if their layout can express that. The column `{FAILURES}` has the reasons, and is empty for "
    "every other record."
)


def card_of(
    origin: Mapping[str, str], patterns: Mapping[str, str], manifests: Sequence[Manifest]
) -> str:
    """Return a dataset's card, as Markdown.

    origin: The source dataset's name, and its URL, revision and licence where they are known.
    patterns: The pattern of each split's files, in the order of the splits' `manifests`.
    """
    target = manifests[0].settings["target_lang"]
    header = {
        "language": [languages.specific(target)],
        "language_creators": ["found" if "onto" in manifests[0].inputs else "machine-generated"],
        "annotations_creators": ["machine-generated"],
        "tags": ["spacy-codec"],
        **_configs({split: [pattern] for split, pattern in patterns.items()}),
    }
    models = {(x["role"], x["name"]): x for each in manifests for x in model_entries(each.models)}
    rows = [[role, name, x.get("revision", ""), x["license"]] for (role, name), x in models.items()]
    sizes = [[split, *_counts(x.counts)] for split, x in zip(patterns, manifests, strict=True)]
    return "\n\n".join(
        [
            f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True)}---",
            f"# {_cell(origin['name'])} in {languages.specific_name(target)}",
            " ".join(_introduction(origin, manifests)),
            "## Models",
            _table(["Role", "Name", "Revision", "Licence"], rows) if rows else "None was used.",
            "The source's licence and the models' may limit how this dataset can be used.",
            "## Size and quality",
            _table(
                ["Split", "Records read", "Written", "Spans", "Dropped", "Estimated precision"],
                sizes,
            ),
            "The precision is estimated from the spans' confidences, and was not measured. It "
            "knows nothing of mistakes in the source's labels.\n",
        ]
    )


def _introduction(origin: Mapping[str, str], manifests: Sequence[Manifest]) -> Iterator[str]:
    """Yield the sentences that say where the dataset comes from, and what it lacks."""
    name = _cell(origin["name"])
    link = f"[{name}]({origin['url']})" if "url" in origin else name
    revision = f", revision {origin['revision']}" if "revision" in origin else ""
    language = languages.specific_name(manifests[0].settings["source_lang"] or "en")
    yield f"The source is {link}{revision}, in {language}."
    yield f"Its licence is {_cell(origin.get('license', UNKNOWN))}."
    yield f"spacy-codec {__version__} carried its labels over to the translation."
    yield "They are model-labelled, and nobody has reviewed them here."
    if limit := max(manifest.settings["limit"] or 0 for manifest in manifests):
        yield f"This is a trial, of each split's first {limit} records."
    if left_behind := {name: None for each in manifests for name in each.counts["left_behind"]}:
        yield f"Not kept: {_cell(', '.join(left_behind))}."
    if manifests[0].marked:
        yield _MARKED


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


def kind_of_split(name: str) -> str:
    """Return `train`, `validation` or `test`, for a name such as `dev_matched` or `testa`."""
    words = re.findall("[a-z]+", name.lower())
    named = (x for x, names in _SPLITS.items() if any(re.fullmatch(names, w) for w in words))
    return next(named, "train")


def name_data_files(folder: Path) -> None:
    """List a folder's Parquet files for `load_dataset`, unless the user has listed some.

    Without such a list, `load_dataset` would take a corpus's side files for data too.
    """
    path, files = folder / DATA_FILES, dict[str, list[str]]()
    has_own_list = path.exists() and not is_unedited_output(path, "listing")
    if has_own_list or "configs" in header_of(folder / CARD):
        return
    for file in sorted(folder.glob("[!.]*.parquet")):
        files.setdefault(kind_of_split(file.stem), []).append(glob.escape(file.name))
    with replacing(path, "listing") as draft:
        draft.write_text(yaml.safe_dump(_configs(files)), "utf-8")


def model_entries(models: dict[str, Any]) -> Iterator[dict[str, str]]:
    """Yield the name, role and licence of each model that a manifest names."""
    for role, name, revision in _named(models):
        if licence := models.get(role + LICENSE):
            yield {"name": PurePath(name).name, "role": role, "license": licence}
        else:
            yield model_entry(name, revision, role)


def shareable_models(models: dict[str, Any]) -> dict[str, Any]:
    """Return a description of models without absolute paths, and with local models' licences."""
    licences = {
        role + LICENSE: folder_licence(Path(name))
        for role, name, _ in _named(models)
        if os.path.isfile(os.path.join(name, "config.json"))
    }
    return without_paths(models) | {k: v for k, v in licences.items() if k not in models}


def _named(models: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yield each model's role, name and revision."""
    commits = commits_in(models)
    for role in ("translator", "model", "back_model", "encoder", "nlp"):
        if name := str(models.get(role) or "").removeprefix("hf:"):
            name = next((known for known in commits if name.startswith(f"{known} ")), name)
            yield role, name, commits.get(name, "")


def model_entry(name: str, revision: str, role: str) -> dict[str, str]:
    """Return a model's name, role and licence, and its revision and URL if it is on the hub."""
    if Path(name).exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        return {"name": PurePath(name).name, "role": role, "license": folder_licence(Path(name))}
    if not re.fullmatch("[0-9a-f]{40}", revision):
        return {"name": name, "role": role, "license": hub_licence(name, "")}
    entry = {"name": name, "role": role, "license": hub_licence(name, revision)}
    return entry | {"revision": revision, "url": f"https://huggingface.co/{name}/tree/{revision}"}
