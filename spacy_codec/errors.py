"""The one error that users are meant to read."""


class CodecError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""
