"""What a trained pipeline says of itself: its data, its models, their licences, and its scores."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import languages, migrations
from ..evaluation import main_scores
from ..learn.examples import ENTS
from ..learn.schema import Schema
from ..runner.card import model_entries, model_entry
from ..runner.manifest import read_json
from ..runner.store import ProjectionStore
from .data import DataFile

Json = dict[str, Any]

MEASURES = {
    "spans": "span F1",
    "classes": "accuracy",
    "exact_match": "exact match",
    "relations": "relation F1",
    "arguments": "argument F1",
    "answers": "answer F1",
}


def sources_of(
    checksums: Mapping[DataFile, str],
    models: Mapping[DataFile, Sequence[Mapping[str, str]]],
    encoder: str,
    revision: str,
) -> list[Json]:
    """Return `meta["sources"]`. Files and folders go by their last names, as a package gets shared.

    models: Those that made each corpus, as its records name them.
    """
    # An encoder that `train` wrote passes on its own sources.
    found = read_json(Path(encoder, "meta.json")).get("sources") if Path(encoder).is_dir() else None
    found = [x for x in found or () if x["role"] not in ("dev", "test")]
    found = found or [model_entry(encoder, revision, "encoder")]
    for file, checksum in checksums.items():
        named = {x["name"]: _with_licence(x) for x in models.get(file, ())}
        named |= {x["name"]: x for x in model_entries(ProjectionStore(file.path).manifest.models)}
        own = {"name": file.path.resolve().name, "role": file.role, "sha256": checksum}
        found.append(own | ({"made_with": ", ".join(named)} if file.role == "corpus" else {}))
        found += [entry | {"role": f"the corpus's {entry['role']}"} for entry in named.values()]
    return list({(x["name"], x["role"], x.get("sha256")): x for x in found}.values())


def _with_licence(model: Mapping[str, str]) -> dict[str, str]:
    return dict(model) if "license" in model else model_entry(**model)


def describe(
    langs: Sequence[str],
    schema: Schema,
    scores: Mapping[DataFile, Json],
    checksums: Mapping[DataFile, str],
    facts: Json,
) -> Json:
    """Return a pipeline's meta, without its sources. `scores` are what `evaluate` returned."""
    tested = [
        {"name": file.path.name, "role": file.role, "lang": file.lang, "sha256": checksums[file]}
        | {"scores": main_scores(own)}
        for file, own in scores.items()
    ]
    meta = {"name": "tagger", "version": "1.0.0", "spacy_codec": facts | {"tested": tested}}
    names = ", ".join(map(languages.specific_name, langs))
    verdict = listed_scores(meta) or "It has not been scored."
    by_file = [dict(_performance(schema, own)) for own in scores.values()]
    keys = dict.fromkeys(key for own in by_file for key in own)
    values = {key: [own[key] for own in by_file if key in own] for key in keys}
    return meta | {
        "description": f"A tagger for {names}, trained by spacy-codec. {verdict}",
        "performance": {key: sum(own) / len(own) / 100 for key, own in values.items()},
    }


def _performance(schema: Schema, scores: Json) -> Iterator[tuple[str, float]]:
    """Yield the scores under the names that spaCy gives them."""
    for task, score in main_scores(scores).items():
        if task == "spans":
            kind = ENTS if {layer.group for layer in schema.spans.layers} == {ENTS} else "spans"
            yield from (
                (f"{kind}_{name[0]}", scores[name]) for name in ("precision", "recall", "f1")
            )
        else:
            yield {"classes": "cats_score", "exact_match": task}.get(task, f"{task}_f"), score


def listed_scores(meta: Json) -> str:
    """Return a sentence for each file that a pipeline was scored on."""
    sentences = []
    for file in migrations.tested_files(meta):
        listed = ", ".join(f"{MEASURES[task]} {x:.1f}" for task, x in file["scores"].items())
        caveat = ", which also chose its weights" if file["role"] == "dev" else ""
        sentences.append(f"On {file['name']} ({file['lang']}){caveat}: {listed}.")
    return " ".join(sentences)


def scores_by_checksum(meta: Json) -> dict[tuple[str, str], float]:
    """Return a pipeline's scores, by the checksum of the file and by the task."""
    return {
        (x["sha256"], task): score
        for x in migrations.tested_files(meta)
        for task, score in x["scores"].items()
    }
