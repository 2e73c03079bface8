"""Hugging Face datasets as a whole: a task for each split, and what makes them one again."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from typing import Any

from .. import formats
from ..errors import CodecError, say
from ..files.writing import replacing
from ..pipeline.component import settings_from
from ..settings import declared
from .attempts import FOLDER
from .card import CARD, card_of, licence_in
from .inputs import Input
from .jobs import ProjectJob
from .outputs import Output
from .runner import Task, run

_LISTING, _STATE = "dataset_dict.json", "state.json"  # What `save_to_disk` writes.
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*|\w[\w-]*")


@dataclass(frozen=True)
class Splits:
    """Each split's file or folder."""

    paths: Mapping[str, Path]
    is_saved: bool  # By `save_to_disk`. Or else it has the hub's layout.
    origin: Mapping[str, str] = field(default_factory=dict)  # Its name, and licence or revision.

    @property
    def format(self) -> str:
        return "datasets" if self.is_saved else "parquet"

    def within(self, folder: Path, split: str) -> Path:
        """Where a dataset of this layout has a split."""
        return folder / split if self.is_saved else folder / f"data/{split}-00000-of-00001.parquet"

    def finish(self, folder: Path, manifests: Sequence[dict[str, Any]]) -> None:
        """Make `folder`, which has the projected splits, a dataset."""
        paths = {split: self.within(Path(), split).as_posix() for split in self.paths}
        patterns = {split: f"{x}/*.arrow" if self.is_saved else x for split, x in paths.items()}
        files = {CARD: card_of(self.origin, patterns, manifests)}
        files |= {_LISTING: json.dumps({"splits": list(self.paths)})} if self.is_saved else {}
        for name, content in files.items():
            with replacing(folder / name, "dataset card") as draft:
                draft.write_text(content, "utf-8")


def is_dataset(source: Path) -> bool:
    """Whether it is a dataset of splits, or may be the id of one on the hub."""
    if not source.exists():
        is_path = source.parent.name and source.parent.exists()
        return bool(_HUB_ID.fullmatch(source.as_posix())) and not is_path
    if not source.is_dir() or (source / _STATE).exists():
        return False
    kinds = (".parquet", ".arrow", ".jsonl", ".json", ".csv", ".tsv")
    has_tables = any(set(file.suffixes).intersection(kinds) for file in source.rglob("*"))
    return has_tables and not any(source.rglob("*.spacy")) and not any(source.rglob("*.ann"))


@contextmanager
def opened(source: Path, subset: str | None, output: Path, role: str) -> Iterator[Splits]:
    """A split in the hub's layout is copied to under `output`, as one file with its features."""
    if source.is_file():
        raise CodecError(f"{source} is no dataset. Name one, or put {{split}} in the files' names.")
    origin = {"name": source.resolve().name, "license": licence_in(source / CARD)}
    if (source / _LISTING).is_file():
        names = library().load_from_disk(str(source))
        yield Splits({name: source / name for name in _filled(names)}, True, origin)
        return
    try:
        loaded = library().load_dataset(source.as_posix(), subset)
        origin = origin if source.exists() else _hub_origin(source.as_posix())
    except Exception as error:  # The library lets those of its many readers through.
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        what = (
            "Cannot load it" if source.exists() else "There is no such file, or dataset on the hub"
        )
        raise CodecError(f"{source}: {what} ({cause}). Check the name, and --subset.") from None
    scratch = output / FOLDER / role
    paths = {name: scratch / f"{name}.parquet" for name in _filled(loaded)}
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        for name, path in paths.items():
            loaded[name].to_parquet(path)
        yield Splits(paths, False, origin)
    finally:
        rmtree(scratch)


def _filled(dataset: Any) -> list[str]:
    for name in (name for name in dataset if not len(dataset[name])):
        say(f"Warning: The split {name} has no records, so it is left out.")
    return [name for name in dataset if len(dataset[name])]


def _hub_origin(name: str) -> dict[str, str]:
    from huggingface_hub import hf_hub_download

    origin = {"name": name, "url": f"https://huggingface.co/datasets/{name}"}
    try:
        card = Path(hf_hub_download(name, CARD, repo_type="dataset"))
    except OSError:
        return origin
    return origin | {"license": licence_in(card), "revision": card.parent.name}


def library() -> Any:
    if not find_spec("datasets"):
        raise CodecError("A dataset of splits needs a library. Install it: pip install datasets")
    import datasets

    return datasets


def project_dataset(
    dataset: Any, to: str, *, onto: Any = None, nlp: str | None = None, **settings: Any
) -> Any:
    """See `spacy_codec.project_dataset`."""
    datasets = library()
    if not isinstance(dataset, datasets.Dataset | datasets.DatasetDict):
        raise CodecError(
            f"Cannot project a {type(dataset).__name__}. Give a Dataset or DatasetDict."
        )
    is_one = isinstance(dataset, datasets.Dataset)
    reading: dict[str, Any] = {
        k: settings.pop(k) for k in ("fields", "layout", "label_names") if k in settings
    }
    reading |= {name: tuple(given) for name, given in reading.items() if isinstance(given, list)}
    options = formats.Options(**reading)
    policies = {key: settings.pop(key, None) for key in ("incomplete", "flagged")}
    for name in settings.keys() - declared().keys():
        raise CodecError(f"There is no setting {name!r}. docs/component.md lists them.")
    chosen = settings_from({"translator": None, "target_lang": to, **settings})
    with TemporaryDirectory() as scratch:
        source, target, output = (Path(scratch, name) for name in ("source", "onto", "output"))
        for given, folder in ((dataset, source), (onto, target)):
            if given is not None:
                splits = datasets.DatasetDict({"train": given} if is_one else given)
                filled = datasets.DatasetDict({name: splits[name] for name in _filled(splits)})
                filled.with_format(None).save_to_disk(folder)
        tasks = {}
        for name in datasets.load_from_disk(source):
            supplied = None if onto is None else Input(target / name, to, options)
            records = Input(source / name, chosen.route[0], options, onto=supplied)
            writing = formats.Options(format="datasets", label_names=options.label_names)
            written = Output(output / name, writing, **policies)
            tasks[name] = Task(ProjectJob(chosen, nlp), records, written)
        if not tasks:
            raise CodecError("The dataset has no records. Give one that has.")
        run(list(tasks.values()))
        done = {x: datasets.load_from_disk(output / x, keep_in_memory=True) for x in tasks}
    return done["train"] if is_one else datasets.DatasetDict(done)
