"""The methods by name."""

from dataclasses import fields
from typing import Any

from ..errors import CodecError
from .align import Align
from .lattice import Lattice
from .markers import Markers
from .method import Method, Models
from .paper import Beam, Exact, Paper
from .ranker import Ranker

METHODS: dict[str, type[Method]] = {
    "lattice": Lattice,
    "paper": Paper,
    "exact": Exact,
    "beam": Beam,
    "markers": Markers,
    "align": Align,
}


def make_method(settings: dict[str, Any], ranker: dict[str, Any] | None) -> Method:
    kind, given = METHODS[settings["method"]], settings["method_config"]
    defaults = {each.name: each for each in fields(kind.Config)}
    for key, value in given.items():
        if key not in defaults:
            raise CodecError(
                f"The method {settings['method']!r} has no setting {key!r}. "
                f"It has {', '.join(defaults)}."
            )
        wanted: Any = int | float if defaults[key].type is float else defaults[key].type
        zero = (
            value == 0
            and type(value) is int
            and key in ("k", "batch", "rounds", "pool", "openings")
        )
        if not isinstance(value, wanted) or zero:
            raise CodecError(
                f"{key} cannot be {value!r}. Its default is {defaults[key].default!r}."
            )
    models = Models(**{each.name: settings[each.name] for each in fields(Models)})
    config = kind.Config(**given)
    return Lattice(models, config, Ranker.load(ranker)) if kind is Lattice else kind(models, config)
