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
from .batching import batched, text_length
from .functions import Resolved

STATE_VERSION = 2


def factory(
    name: str, default: Settings, without: Collection[str] = (), **meta: Any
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
        defaults |= {key: value for key, value in asdict(default).items() if key in kinds}
        return Language.factory(name, default_config=defaults, **meta)(make)

    return register


def settings_from(config: dict[str, Any]) -> Settings:
    """Return a factory's config as `Settings`. Its `translator` may be a resolved function."""
    if callable(translator := config["translator"]):
        translator = Resolved.of(translator)
    return Settings(**config | {"translator": translator})


class Component:
    """The base of a pipeline component. A subclass defines `pipe`, and loops over `batches`."""

    def __init__(self, batch_size: int, device: str = "cpu") -> None:
        self.batch_size = Settings(batch_size=batch_size).batch_size  # `Settings` validates it.
        self.device, self._pid = device, os.getpid()

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        raise NotImplementedError

    def batches(self, docs: Iterable[Doc], batch_size: int | None) -> Iterator[list[Doc]]:
        self._check_process()
        limit = min(self.batch_size, batch_size or self.batch_size)
        return batched(docs, limit, text_length)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached properties, so that a worker process loads its own models."""
        return {key: value for key, value in vars(self).items() if not hasattr(type(self), key)}

    def _check_process(self) -> None:
        """Make a forked worker safe: torch's thread pool would hang it, and CUDA would fail."""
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
    """spaCy's serialisation methods, for a subclass that defines `state` as JSON and `restore`."""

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
