"""Keeping keys and passwords in the environment, and out of every file and message."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any

MIN_SECRET_LENGTH = (
    8  # Characters. A shorter value may be a placeholder, such as `none`, and so any word.
)
VARIABLE = "env"  # An option's value {"env": NAME} stands for that environment variable's.

_SECRET_VARIABLE = re.compile(r"(?i)(key|token|secret|password)$")
_SECRET_OPTION = re.compile(r"(?i)key|token(?!s|_ids|iz)|secret|passw|credential|auth|cookie")
# Text that is a secret by its form, or by the words before it.
_SECRET_PATTERN = re.compile(
    r"""(?ix) \b(?:sk|hf|gsk)[-_][\w-]{16,}
    | (?<=://) [^\s/:@]+:[^\s/@]+ (?=@)
    | (?P<before> (?:key|token|secret|password)["']?\s*[=:]\s*["']? | \bbearer\s+ )
      [\w.~+/:-]{12,}"""
)


def _secret_values() -> list[str]:
    named = (value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    return sorted(named, key=len, reverse=True)


def holds_secret(text: str) -> bool:
    """Return whether a text contains the value of a secret environment variable."""
    return any(value in text for value in _secret_values() if len(value) >= MIN_SECRET_LENGTH)


def hidden(message: str) -> str:
    """Redact the secrets in a message, as servers and clients quote them in their errors."""
    for value in _secret_values():
        if len(value) >= MIN_SECRET_LENGTH:
            message = message.replace(value, "[key]")
        elif len(value) > 3 and not value.isalpha():
            message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "[key]", message)
    return _SECRET_PATTERN.sub(r"\g<before>[key]", message)


def without_secrets(config: dict[str, Any]) -> dict[str, Any]:
    """Move each secret option of a `translator_config` into an environment variable."""

    def move(name: str, secret: str) -> dict[str, str]:
        variable = re.sub(r"\W", "_", f"SPACY_CODEC_{name}_SECRET").upper()
        os.environ[variable] = secret
        return {VARIABLE: variable}

    return {k: _replaced(v, move) if k == "options" else v for k, v in config.items()}


def secret_options(options: Any) -> list[str]:
    """Return the names of the options whose values are secrets."""
    names: list[str] = []
    _replaced(options, lambda name, _: names.append(name))
    return names


def variables_in(options: Any) -> Iterator[str]:
    """Yield the names of the environment variables that the options refer to."""
    match options:
        case {"env": str(name)} if len(options) == 1:
            yield name
        case dict() | list():
            for value in options.values() if isinstance(options, dict) else options:
                yield from variables_in(value)


def resolved(options: Any) -> Any:
    """Return the options with each environment variable's value filled in, for a request."""
    match options:
        case {"env": str(name)} if len(options) == 1:
            return os.environ[name]
        case dict():
            return {name: resolved(value) for name, value in options.items()}
        case list():
            return list(map(resolved, options))
    return options


def _replaced(value: Any, replace: Callable[[str, str], Any], path: str = "") -> Any:
    """Return a JSON value with `replace(path, secret)` in place of each secret string."""
    match value:
        case dict() if list(value) != [VARIABLE]:
            return {k: _replaced(v, replace, f"{path}.{k}".lstrip(".")) for k, v in value.items()}
        case list():
            return [_replaced(each, replace, f"{path}.{n}") for n, each in enumerate(value)]
        case str() if _SECRET_OPTION.search(path) or hidden(value) != value:
            return replace(path, value)
    return value
