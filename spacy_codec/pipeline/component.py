"""What the components share: batching, and staying safe in forked workers."""

import os
import sys
from collections.abc import Iterable, Iterator

from spacy.tokens import Doc

from ..errors import CodecError

BATCH_CHARACTERS = 200_000


class Component:
    """Subclasses write `pipe`, and take their Docs from `batches`."""

    def __init__(self, batch_size: int) -> None:
        if batch_size < 1:
            raise CodecError(f"batch_size must be at least 1, not {batch_size}.")
        self.batch_size = batch_size
        self._pid = os.getpid()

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
            characters += len(doc.text)
            if len(batch) == limit or characters > BATCH_CHARACTERS:
                yield batch
                batch, characters = [], 0
        if batch:
            yield batch

    def _check_process(self) -> None:
        """A forked child hangs if it uses its parent's thread pool, and cannot use its GPU."""
        torch = sys.modules.get("torch")
        if torch is None or os.getpid() == self._pid:
            return
        torch.set_num_threads(1)
        if torch.cuda._is_in_bad_fork():
            raise CodecError(
                "n_process cannot share a GPU with its workers. Use n_process=1, which already "
                "batches, or `spacy-codec project --workers N`."
            )
