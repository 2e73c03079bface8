"""What a trained pipeline says of itself: its data, its models, their licences, and its scores."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import yaml

from ..corpus.archive import Archive
from ..corpus.workspace import commits_in, read_json
from ..files.writing import digest

UNKNOWN = "not known"


def sources_of(files: Mapping[Path, str], encoder: str, revision: str) -> list[dict[str, str]]:
    """For `meta["sources"]`. Files and folders go by their last names: a package gets shared."""
    found = [_model(encoder, revision, "encoder")]
    for path, role in files.items():
        found.append({"name": path.resolve().name, "role": role, "sha256": digest(path)})
        found += _makers(read_json(Archive(path).manifest).get("models", {}))
    return list({(each["name"], each["role"]): each for each in found}.values())


def _makers(models: dict[str, Any]) -> Iterator[dict[str, str]]:
    """The models that a manifest names."""
    commits = commits_in(models)
    for role in ("translator", "model", "back_model", "encoder", "nlp"):
        if name := str(models.get(role) or "").removeprefix("hf:"):
            name = next((known for known in commits if name.startswith(f"{known} ")), name)
            yield _model(name, commits.get(name, ""), f"the corpus's {role}")


def _model(name: str, revision: str, role: str) -> dict[str, str]:
    """A folder has a revision of the same form as the hub's, but it means nothing to others."""
    is_local = Path(name).exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)
    if is_local or not re.fullmatch("[0-9a-f]{40}", revision):
        licence = _licence(name) if Path(name).is_dir() else UNKNOWN
        return {"name": PurePath(name).name if is_local else name, "role": role, "license": licence}
    pinned = {"revision": revision, "url": f"https://huggingface.co/{name}/tree/{revision}"}
    return {"name": name, "role": role, "license": _licence(name, revision), **pinned}


def _licence(name: str, revision: str | None = None) -> str:
    """As its model card gives it."""
    from transformers.utils import cached_file

    with suppress(OSError, ValueError, TypeError, LookupError, yaml.YAMLError):
        card = Path(str(cached_file(name, "README.md", revision=revision))).read_text("utf-8")
        return str(yaml.safe_load(card.split("---")[1])["license"])
    return UNKNOWN


def description(language: str, scores: Mapping[str, float], role: str | None) -> str:
    opening = f"A tagger for {language}, trained by spacy-codec."
    if not role:
        return f"{opening} It has not been scored on that language."
    caveat = ", which also chose its weights" if role == "dev" else ""
    return (
        f"{opening} Its F1 on that language is {100 * scores['f']:.1f}, on the {role} file{caveat}."
    )
