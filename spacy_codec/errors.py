"""The error and the log function for messages to users. Both redact secrets."""

import sys

from .credentials import hidden


class CodecError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(hidden(message))


def log(message: str) -> None:
    print(hidden(message), file=sys.stderr, flush=True)
