"""How data that older releases stored becomes what today's code reads.

The module that owns a format checks its version, refuses a newer one, and calls a function here.
These functions work on plain data and files, so that every package can import them.
`tests/releases` has files that each release wrote.
"""

import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from importlib import resources
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from . import credentials
from .files.privacy import make_private

Json = dict[str, Any]

OLD_RUN_FILES = ("state.json", "shards", "replies")  # In `OUTPUT.partial`, before release 0.3.
_SIX_DIGITS = "[0-9]" * 6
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


def ranker_weights(stored: Json, version: int, shipped: Json) -> Json:
    """Return the parts of a ranker of version 1 or 2, with today's features.

    Those versions had other features. `features_v2.json` gives each as a weighted sum of today's:
    exactly if it was renamed, and by least squares if it was dropped. Version 1 has no `unrelated`
    and no `hidden`. The parts that cannot be converted are taken from the `shipped` ranker.
    """
    stored = {"hidden": {}} | stored
    names = ("choose", "absent", "confidence", "hidden")
    parts = {name: _with_todays_features(stored[name]) for name in names}
    if version == 1:  # A sum may include aligners that these weights never knew.
        parts = {name: _without_later_aligners(weights) for name, weights in parts.items()}
    unrelated = _with_todays_features(stored["unrelated"]) if version == 2 else shipped["unrelated"]
    return parts | {"propose": shipped["propose"], "unrelated": unrelated}


def _with_todays_features(weights: Json) -> Json:
    sums = json.loads(resources.files(__package__).joinpath("features_v2.json").read_bytes())
    converted: Json = {}
    for old_name, weight in weights.items():
        for name, factor in sums.get(old_name, {old_name: 1}).items():
            converted[name] = converted.get(name, 0) + factor * np.array(weight, float)
    return converted


def _without_later_aligners(weights: Json) -> Json:
    later = ("encoder_", "lexicon_")
    return {name: weight for name, weight in weights.items() if not name.startswith(later)}


def manifest(stored: Json) -> Json:
    """Return a manifest, or the plan of an unfinished run, in the latest version.

    The `counts` of version 1 stay as they are. They lack `sentences`, `complete`, `marked`, `kept`
    and `spans`, which cannot be worked out from the others.
    """
    if stored.get("format_version", 1) > 1:
        return stored
    settings = dict(stored.get("settings", {}))
    if config := settings.get("translator_config"):  # Release 0.1 wrote it as it was given.
        settings["translator_config"] = credentials.without_secrets(config)
    audits = stored.get("audits", [stored.get("audit")])  # Release 0.1 had only one.
    return stored | {
        "format_version": 2,
        "settings": settings,
        "audits": list(filter(None, audits)),
    }


def shard(parts: list[Any]) -> list[Any]:
    """Return the parts of a stored shard in the latest version.

    Version 1 has all its records in the DocBin. Version 2 adds a compressed msgpack message for
    each record, which is nil for one that is in the DocBin.
    """
    numbers, nil = parts[0], b"\xc0"
    return parts if len(parts) > 4 else [*parts, zlib.compress(nil * len(numbers))]


def unfinished_run(folder: Path, put: Callable[[str, bytes], None]) -> None:
    """Move the state that releases before 0.3 kept in loose files into a run's journal.

    put: Stores an entry in the journal.
    """
    state, shards = folder / "state.json", folder / "shards"
    if state.exists():
        put("plan", state.read_bytes())
    for file in sorted(shards.glob(_SIX_DIGITS)):
        content = file.read_bytes()
        checksum, data = content[:32], content[32:]
        if hashlib.sha256(data).digest() == checksum:  # A damaged one is made again.
            put(f"shard {int(file.name)}", data)
    if (shards / "complete").exists():
        put("complete", b"")
    if (shards / "checkpoint").exists():
        (shards / "checkpoint").replace(folder / "checkpoint")
    if shards.exists():
        shutil.rmtree(shards)
    state.unlink(missing_ok=True)


def translation_caches(
    cache: Path,
    partial: Path,
    translators: Sequence[Any],
    code: Sequence[Path],
    code_digest: str,
    merge: Callable[[Path, Path], None],
) -> None:
    """Merge the translations that releases before 0.3 kept into today's `cache` file.

    Those releases began a numbered file at each restart, of which only the last counts. Release
    0.1 kept them in a run's `partial` folder. Release 0.2 kept them where today's are, named by the
    input, the translators and the path of the code. Beside them, NAME.code has the code's digest.

    merge: Copies the translations of one file into another.
    """

    def take(files: list[Path]) -> None:
        if files:
            merge(files[-1], cache)
        for file in files:
            file.unlink()

    by_marker: dict[Path, list[Path]] = {}
    for file in sorted(cache.parent.rglob(f"*.{_SIX_DIGITS}.sqlite")):
        marker = file.with_suffix("").with_suffix(".code")
        if not marker.exists() or marker.read_text() == code_digest:
            by_marker.setdefault(marker, []).append(file)
    name = json.dumps([translators, [str(path.resolve()) for path in code]])
    ending = hashlib.sha256(name.encode()).hexdigest()[:8]
    own = [marker for marker in by_marker if marker.stem.endswith(ending)]
    if code and not own and not cache.exists():
        # The code has moved, so any of them may be its own. Each entry's key names its translator.
        for files in by_marker.values():
            merge(files[-1], cache)
    for marker in own:
        take(by_marker[marker])
        marker.unlink(missing_ok=True)
    take(sorted((partial / "replies").glob(f"{_SIX_DIGITS}.sqlite")))
    with suppress(OSError):
        (partial / "replies").rmdir()


def dataset_folder(dataset: Path, splits: Collection[str], private: Path, cache: Path) -> None:
    """Move out the side files and translation caches that release 0.2 kept within a dataset.

    splits: The names of the splits' files or folders.
    private: The folder for the side files.
    cache: The folder of the translation cache.
    """
    part = "-00000-of-00001.parquet"
    lists = (f"{name}.jsonl" for name in ("dropped", "flagged", "left-out", "skipped"))
    endings = ("manifest.json", "projections", "partial", *lists)
    for folder in (dataset, dataset / "data"):
        finished = (path.stem for path in folder.glob("*.projections"))
        # Other corpora may lie in the folder too, but their names have an extension.
        stems = {*splits, *(stem for stem in finished if "." not in stem.removesuffix(part))}
        for name in (f"{stem}.{ending}" for stem in stems for ending in endings):
            if (folder / name).exists() and not (private / name).exists():
                (folder / name).rename(private / name)
        if folder != dataset and any(private.glob(f"*{part}.*")):
            (folder / ".huggingface.yaml").unlink(missing_ok=True)  # The card lists the files now.
        if (folder / cache.name).is_dir():
            make_private(cache)
            (folder / cache.name).rename(Path(mkdtemp(dir=cache), cache.name))
