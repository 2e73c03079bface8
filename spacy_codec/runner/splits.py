"""Projecting a Hugging Face dataset: a task for each split, all published as one dataset."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from .. import formats, migrations
from ..errors import CodecError, log
from ..files.privacy import make_private
from ..files.writing import replacing, resolve_output
from ..models.licences import CARD, licence_in
from ..pipeline.component import settings_from
from ..settings import declared
from .cache import FOLDER
from .card import card_of, kind_of_split
from .inputs import Input
from .jobs import project_job
from .manifest import Manifest
from .outputs import Group, Output
from .runner import Task, run
from .store import DATA, MANIFEST, private_folder

_LISTING, _STATE = "dataset_dict.json", "state.json"  # What `save_to_disk` writes.
_ONLY_PART = "-00000-of-00001.parquet"
_CONVERTED = "refs/convert/parquet"  # Where the hub keeps its Parquet copy of a dataset.
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*|\w[\w-]*")


@dataclass(frozen=True)
class Splits:
    """The splits of a source dataset, each with its file or folder."""

    paths: Mapping[str, Path]
    is_saved: bool  # Whether `save_to_disk` wrote it. Otherwise it has the hub's layout.
    origin: Mapping[str, str] = field(default_factory=dict)  # Its name, and licence or revision.

    @property
    def format(self) -> str:
        return "datasets" if self.is_saved else "parquet"

    def within(self, folder: Path, split: str) -> Path:
        """Return the path of a split, in a dataset of this layout that lies in `folder`."""
        return folder / split if self.is_saved else folder / DATA / f"{split}{_ONLY_PART}"


class DatasetFolder(Group):
    """A projected dataset. It holds its splits and its card, and nothing that should not be shared.

    The side files are in a private folder beside it.
    """

    def __init__(self, folder: Path, splits: Splits) -> None:
        folder = resolve_output(folder)
        super().__init__(folder, folder.parent)
        self.splits, self.private = splits, private_folder(folder)
        if folder.is_file() or folder.is_mount():
            what = "a file" if folder.is_file() else "a disk of its own, with no room beside it"
            raise CodecError(f"{folder} is {what}. Name a new folder for the dataset.")
        make_private(self.private)
        names = [splits.within(folder, split).name for split in splits.paths]
        migrations.dataset_folder(folder, names, self.private, self.home / FOLDER)

    @contextmanager
    def describing(self, manifests: Sequence[Manifest]) -> Iterator[None]:
        """Write the card. It names every split, so the dataset opens only once all are there."""
        splits = self.splits
        paths = {split: splits.within(Path(), split) for split in splits.paths}
        ending = "/*.arrow" if splits.is_saved else ""
        patterns = {split: path.as_posix() + ending for split, path in paths.items()}
        files = {CARD: card_of(splits.origin, patterns, manifests)}
        files |= {_LISTING: json.dumps({"splits": list(paths)})} if splits.is_saved else {}
        with ExitStack() as stack:
            for name, content in files.items():
                draft = stack.enter_context(replacing(self.name / name, "dataset card"))
                draft.write_text(content, "utf-8")
            yield
            self._retire_all_but({path.name for path in paths.values()})

    def _retire_all_but(self, names: set[str]) -> None:
        """Move out the splits of an earlier run that this one lacks, with their side files."""
        for manifest in sorted(self.private.glob(f"*.{MANIFEST}")):
            name = manifest.name.removesuffix(f".{MANIFEST}")
            split = self.name / (DATA if name.endswith(_ONLY_PART) else "") / name
            if name not in names and split.exists():
                kept = Path(mkdtemp(prefix="earlier-", dir=self.private))
                for path in (split, *self.private.glob(f"{name}.*")):
                    path.rename(kept / path.name)
                log(f"{split} is no split of the new dataset, so it was moved to {kept}.")
        if not self.splits.is_saved:
            (self.name / _LISTING).unlink(missing_ok=True)


def as_split(task: Task, split: str, group: Group) -> Task:
    """Return the task as one of a dataset's. An evaluation split keeps all its records."""
    private = group.private if isinstance(group, DatasetFolder) else None
    output = replace(task.output, is_evaluation=kind_of_split(split) != "train", private=private)
    return replace(task, output=output, group=group)


def is_dataset(source: Path) -> bool:
    """Return whether a path is a dataset of splits, or may be the id of one on the hub."""
    if not source.exists():
        is_path = source.parent.name and source.parent.exists()
        return bool(_HUB_ID.fullmatch(source.as_posix())) and not is_path
    if not source.is_dir() or (source / _STATE).exists():
        return False
    kinds = (".parquet", ".arrow", ".jsonl", ".json", ".csv", ".tsv")
    has_tables = any(set(file.suffixes).intersection(kinds) for file in source.rglob("*"))
    return has_tables and not any(source.rglob("*.spacy")) and not any(source.rglob("*.ann"))


@contextmanager
def opened(source: Path, subset: str | None) -> Iterator[Splits]:
    """Yield a dataset's splits. Those in the hub's layout are copied to temporary files."""
    if source.is_file():
        raise CodecError(f"{source} is no dataset. Name one, or put {{split}} in the files' names.")
    origin = {"name": source.resolve().name, "license": licence_in(source / CARD)}
    if (source / _LISTING).is_file():
        names = library().load_from_disk(str(source))
        yield Splits({name: source / name for name in _filled(names)}, True, origin)
        return
    try:
        loaded, origin = _load(source, subset, origin)
    except Exception as error:  # The library lets those of its many readers through.
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        what = (
            "Cannot load it" if source.exists() else "There is no such file, or dataset on the hub"
        )
        message = f"{source}: {what} ({cause}). Check the name, and --subset."
        raise error if isinstance(error, CodecError) else CodecError(message) from None
    with TemporaryDirectory() as scratch:
        paths = {name: Path(scratch, f"{name}.parquet") for name in _filled(loaded)}
        for name, path in paths.items():
            loaded[name].to_parquet(path)
        yield Splits(paths, False, origin)


def _load(source: Path, subset: str | None, origin: dict[str, str]) -> tuple[Any, dict[str, str]]:
    """Return a dataset and its origin. One that needs a script comes from the hub's own copy."""
    name = source.as_posix()
    try:
        loaded = library().load_dataset(name, subset)
    except RuntimeError as error:
        if source.exists() or "scripts are no longer supported" not in str(error):
            raise
        loaded = _load_converted(name, subset)
    return loaded, origin if source.exists() else _hub_origin(name)


def _load_converted(name: str, subset: str | None) -> Any:
    """Load the hub's Parquet copy of a dataset, with files such as `en/train/0000.parquet`."""
    from huggingface_hub import hf_hub_download, list_repo_files
    from huggingface_hub.errors import RevisionNotFoundError

    opening = f"{name} is built by a script, which `datasets` no longer runs"
    subsets: dict[str, dict[str, list[str]]] = {}
    with suppress(RevisionNotFoundError):
        for file in sorted(list_repo_files(name, repo_type="dataset", revision=_CONVERTED)):
            if found := re.fullmatch(r"([^/]+)/([^/]+)/[^/]+\.parquet", file):
                subsets.setdefault(found[1], {}).setdefault(found[2], []).append(file)
    # The hub converts only the start of a very large split, and names that `partial-train`.
    subsets = {
        key: splits
        for key, splits in subsets.items()
        if not any(split.startswith("partial-") for split in splits)
    }
    if not subsets:
        raise CodecError(
            f"{opening}, and the hub has no whole Parquet copy of it. Name a copy in another "
            "format, or download its files and name those."
        )
    chosen = subset or (next(iter(subsets)) if len(subsets) == 1 else "default")
    if chosen not in subsets:
        raise CodecError(f"{opening}. Choose a --subset of the hub's copy: {', '.join(subsets)}.")
    log(f"{opening}, so this reads the hub's Parquet copy.")
    # Under the dataset's own name, the library's cache would later pass it off as any subset.
    download = partial(hf_hub_download, name, repo_type="dataset", revision=_CONVERTED)
    files = {split: list(map(download, own)) for split, own in subsets[chosen].items()}
    return library().load_dataset("parquet", data_files=files)


def _filled(dataset: Any) -> list[str]:
    """Return the names of the splits that have records, and warn of the others."""
    for name in (name for name in dataset if not len(dataset[name])):
        log(f"Warning: The split {name} has no records, so it is left out.")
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
    """Return the `datasets` module, which is an optional dependency."""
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
        tasks, group = {}, Group(Path("the dataset"), Path(scratch))
        for name in datasets.load_from_disk(source):
            supplied = None if onto is None else Input(target / name, to, options)
            records = Input(source / name, chosen.lang_pair[0], options, onto=supplied)
            writing = formats.Options(format="datasets", label_names=options.label_names)
            written = Output(output / name, writing, **policies)
            task = Task(project_job(chosen, nlp), records, written)
            tasks[name] = as_split(task, str(dataset.split) if is_one else name, group)
        if not tasks:
            raise CodecError("The dataset has no records. Give one that has.")
        run(list(tasks.values()))
        done = {x: datasets.load_from_disk(output / x, keep_in_memory=True) for x in tasks}
    return done["train"] if is_one else datasets.DatasetDict(done)
