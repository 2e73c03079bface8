"""The one error that users are meant to read, and the one way to tell them anything else."""

import sys

from .credentials import hidden


class CodecError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(hidden(message))


def log(message: str) -> None:
    print(hidden(message), file=sys.stderr, flush=True)
