"""What a dataset says of itself: its source, its models, their licences, its size and quality."""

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
from .journal import commits_in
from .writer import FAILURES

LICENSE = "_license"  # After a role among a manifest's models, if that model was in a folder.
DATA_FILES = ".huggingface.yaml"  # `load_dataset` reads it as it does a card's header.
_SPLITS = {
    "validation": "valid(ation)?|val|dev(el(opment)?)?",
    "test": "(dev)?test(ing|a|b)?|eval(uation)?",
}
_MARKED = (
    " The evaluation splits keep the records whose translation is doubtful or that lost a span, "
    f"if their layout can express that. The column `{FAILURES}` has the reasons, and is empty for "
    "every other record."
)


def card_of(
    origin: Mapping[str, str], patterns: Mapping[str, str], manifests: Sequence[dict[str, Any]]
) -> str:
    """`patterns` has each split's files, and `manifests` its run."""
    settings = manifests[0]["settings"]
    source, target = settings["source_lang"] or "en", settings["target_lang"]
    limit = max(each["settings"]["limit"] or 0 for each in manifests)
    licence = origin.get("license", UNKNOWN)
    header = {
        "language": [languages.specific(target)],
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
            f"# {_cell(origin['name'])} in {languages.specific_name(target)}",
            f"The source is {name}{revision}, in {languages.specific_name(source)}. Its licence is "
            f"{_cell(licence)}. spacy-codec {__version__} carried its labels over to the "
            "translation. They are model-labelled, and nobody has reviewed them here."
            + f" This is a trial, of each split's first {limit} records." * bool(limit)
            + f" Not kept: {_cell(', '.join(behind))}." * bool(behind)
            + (_MARKED if manifests[0].get("marked") else ""),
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


def kind_of_split(name: str) -> str:
    """Return `train`, `validation` or `test`, for a name such as `dev_matched` or `testa`."""
    words = re.findall("[a-z]+", name.lower())
    named = (x for x, names in _SPLITS.items() if any(re.fullmatch(names, w) for w in words))
    return next(named, "train")


def name_data_files(folder: Path) -> None:
    """Or `load_dataset` takes the files beside a Parquet output for data. A user's list stays."""
    path, files = folder / DATA_FILES, dict[str, list[str]]()
    if "configs" in header_of(folder / CARD) or (
        path.exists() and not is_unedited_output(path, "listing")
    ):
        return
    for file in sorted(folder.glob("[!.]*.parquet")):
        files.setdefault(kind_of_split(file.stem), []).append(glob.escape(file.name))
    with replacing(path, "listing") as draft:
        draft.write_text(yaml.safe_dump(_configs(files)), "utf-8")


def makers(models: dict[str, Any]) -> Iterator[dict[str, str]]:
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
    """A folder has a revision of the same form as the hub's, but it means nothing to others."""
    if Path(name).exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        return {"name": PurePath(name).name, "role": role, "license": folder_licence(Path(name))}
    if not re.fullmatch("[0-9a-f]{40}", revision):
        return {"name": name, "role": role, "license": hub_licence(name, "")}
    entry = {"name": name, "role": role, "license": hub_licence(name, revision)}
    return entry | {"revision": revision, "url": f"https://huggingface.co/{name}/tree/{revision}"}
