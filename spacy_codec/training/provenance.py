"""What a trained pipeline says of itself: its data, its models, their licences, and its scores."""

from collections.abc import Mapping
from pathlib import Path

from ..corpus.archive import Archive
from ..corpus.card import makers, model_entry
from ..corpus.workspace import read_json
from ..files.writing import digest


def sources_of(files: Mapping[Path, str], encoder: str, revision: str) -> list[dict[str, str]]:
    """For `meta["sources"]`. Files and folders go by their last names: a package gets shared."""
    found = [model_entry(encoder, revision, "encoder")]
    for path, role in files.items():
        found.append({"name": path.resolve().name, "role": role, "sha256": digest(path)})
        models = makers(read_json(Archive(path).manifest).get("models", {}))
        found += [each | {"role": f"the corpus's {each['role']}"} for each in models]
    return list({(each["name"], each["role"]): each for each in found}.values())


def description(language: str, scores: Mapping[str, float], role: str | None) -> str:
    opening = f"A tagger for {language}, trained by spacy-codec."
    if not role:
        return f"{opening} It has not been scored on that language."
    caveat = ", which also chose its weights" if role == "dev" else ""
    return (
        f"{opening} Its F1 on that language is {100 * scores['f']:.1f}, on the {role} file{caveat}."
    )
