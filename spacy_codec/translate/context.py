"""The sentences before a text. Like its pins, they go to the translator within the text itself."""

LONGEST = 600  # Characters.
_END = "\ufdee\ufdef"  # Of the context. Unicode keeps these two for a program's own use.


def preceded(text: str, context: str) -> str:
    return f"{context[-LONGEST:]}{_END}{text}" if context else text


def parted(text: str) -> tuple[str, str]:
    """The text and its context."""
    context, _, text = text.rpartition(_END)
    return text, context
