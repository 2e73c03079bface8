"""Back-translation: two projections, into a pivot language and out of it, told as one."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ..errors import CodecError
from ..models import languages
from ..pipeline.extensions import RESULT, Dropped, Flag, Placed, Projection, Source
from .jobs import ProjectJob

TEMPERATURE = 0.5  # As in Artetxe, Labaka and Agirre (2020).


class BackTranslateJob:
    """`config` is that of `codec_projector` on the way out; `back_model` may make the way back."""

    def __init__(self, config: dict[str, Any], back_model: str | None = None) -> None:
        config = {"temperature": TEMPERATURE, **config}
        home, pivot = config["source_lang"], config["target_lang"]
        if languages.parse(home) == languages.parse(pivot):
            raise CodecError(f"The text is in {pivot!r} already. Go --via another language.")
        back = {**config, "source_lang": pivot, "target_lang": home, "rename": {}, "labels": None}
        if back_model:
            back |= {"model": back_model, "translator": None, "tokenizer": None, "weights": None}
        self.out, self.back, self.back_model = ProjectJob(config), ProjectJob(back), back_model

    def settings(self) -> dict[str, Any]:
        out = self.out.settings()
        route = {"via": out["target_lang"], "target_lang": out["source_lang"]}
        return {**out, **route, "back_model": self.back_model}

    def files(self) -> list[Path]:
        return self.out.files() + self.back.files()

    def load(self) -> dict[str, Any]:
        out = self.out.load()
        try:
            back = self.back.load()
        except CodecError as error:
            error.add_note("--back-model names a model for the way back alone.")
            raise
        return out | {f"back_{key}": back[key] for key in ("model", "revision") if self.back_model}

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        pivots = list(self.out(docs))
        outward = [pivot.user_data[RESULT] for pivot in pivots]
        for first, doc in zip(outward, self.back(pivots), strict=True):
            doc.user_data[RESULT] = compose(first, doc.user_data[RESULT])
            yield doc


def compose(first: Projection, second: Projection) -> Projection:
    """From the source of `first` to the target of `second`. A span scores as its weaker step."""
    steps: dict[tuple[Any, ...], deque[Placed]] = defaultdict(deque)
    for step in first["placed"]:
        source = step["source"]
        steps[source["group"], step["start"], step["end"], step["label"], source["id"]].append(step)

    def earlier(span: Source) -> Placed:
        return steps[span["group"], span["start"], span["end"], span["label"], span["id"]].popleft()

    def carried(start: int, end: int) -> Sequence[int]:
        """A range of pivot sentences, in the final text."""
        found = [(c, d) for a, b, c, d in second["sentences"] if a < end and start < b]
        return [found[0][0], found[-1][1]] if found else [0, 0]

    placed: list[Placed] = []
    for span in second["placed"]:
        step = earlier(span["source"])
        placed.append(
            {**span, "source": step["source"], "score": min(step["score"], span["score"])}
        )
    dropped: list[Dropped] = [{**d, "sentence": carried(*d["sentence"])} for d in first["dropped"]]
    dropped += [
        Dropped(**earlier(span)["source"], reason=span["reason"], sentence=span["sentence"])
        for span in second["dropped"]
    ]
    flags = list(second["flags"])
    for flag in first["flags"]:
        start, end = carried(flag["start"], flag["end"])
        if (moved := Flag(start=start, end=end, reason=flag["reason"])) not in second["flags"]:
            flags.append(moved)
    return {
        **second,
        "source_lang": first["source_lang"],
        "source": first["source"],
        "sentences": [(a, b, *carried(c, d)) for a, b, c, d in first["sentences"]],
        "placed": placed,
        "dropped": dropped,
        "flags": flags,
    }
