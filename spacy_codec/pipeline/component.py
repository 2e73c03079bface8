"""What the components share: settings, batching, forked workers and saving."""

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import CodecError
from ..settings import Settings, declared
from .functions import Resolved

BATCH_CHARACTERS = 200_000
STATE_VERSION = 2


def factory(
    name: str, usual: Settings, without: Collection[str] = (), **meta: Any
) -> Callable[[Any], Any]:
    """Register a function that takes `**settings`, and show spaCy each setting as a parameter."""

    def register(make: Any) -> Any:
        *own, _ = signature(make).parameters.values()
        # A saved pipeline runs no code of its own. It is imported beforehand, as usual in spaCy.
        kinds = {k: kind for k, (kind, *_) in declared().items() if k not in ("code", *without)}
        kinds["translator"] |= Callable
        shared = [Parameter(key, Parameter.KEYWORD_ONLY, annotation=kinds[key]) for key in kinds]
        make.__signature__ = signature(make).replace(parameters=[*own, *shared])
        defaults = {each.name: each.default for each in own if each.default is not each.empty}
        defaults |= {key: value for key, value in asdict(usual).items() if key in kinds}
        return Language.factory(name, default_config=defaults, **meta)(make)

    return register


def settings_from(config: dict[str, Any]) -> Settings:
    """A factory's settings. spaCy has made a function of a `translator` with `@misc` in it."""
    if callable(translator := config["translator"]):
        translator = Resolved.of(translator)
    return Settings(**config | {"translator": translator})


class Component:
    """Subclasses write `pipe`, and take their Docs from `batches`."""

    def __init__(self, batch_size: int, device: str = "cpu") -> None:
        self.batch_size = Settings(batch_size=batch_size).batch_size  # Which checks it.
        self.device, self._pid = device, os.getpid()

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        raise NotImplementedError

    def batches(self, docs: Iterable[Doc], batch_size: int | None) -> Iterator[list[Doc]]:
        self._check_process()
        limit = min(self.batch_size, batch_size or self.batch_size)
        batch, characters = [], 0
        for doc in docs:
            batch.append(doc)
            characters += doc[:].end_char if len(doc) else 0
            if len(batch) == limit or characters > BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        if batch:
            yield batch

    def __getstate__(self) -> dict[str, Any]:
        """A worker process loads its own models, which are cached properties."""
        return {key: value for key, value in vars(self).items() if not hasattr(type(self), key)}

    def _check_process(self) -> None:
        """A forked child hangs if it uses its parent's thread pool, and cannot use its GPU."""
        torch = sys.modules.get("torch")
        if torch is None or os.getpid() == self._pid:
            return
        torch.set_num_threads(1)
        # A CUDA build of torch can report a bad fork even where there is no GPU.
        if self.device != "cpu" and torch.cuda.is_available() and torch.cuda._is_in_bad_fork():
            raise CodecError(
                "n_process cannot share a GPU with its workers. Use n_process=1, which already "
                "batches, or `spacy-codec project --workers N`."
            )


class Saved:
    """Subclasses say what their `state` is, as JSON values, and `restore` it."""

    def state(self) -> dict[str, Any]:
        raise NotImplementedError

    def restore(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return json.dumps({"version": STATE_VERSION, **self.state()}).encode()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        state = json.loads(data)
        if state["version"] > STATE_VERSION:
            raise CodecError("This pipeline was saved by a newer spacy-codec. Upgrade spacy-codec.")
        self.restore(state)
        return self

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        (Path(path) / "state.json").write_bytes(self.to_bytes())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self.from_bytes((Path(path) / "state.json").read_bytes())
