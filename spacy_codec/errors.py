"""The one error that users are meant to read, and the one way to tell them anything else."""

import sys


class CodecError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
