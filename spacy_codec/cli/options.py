"""Groups of options for the commands that run a job over a corpus.

A command takes a group as one parameter, and `flatten` shows its fields to Typer as options.
"""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, is_dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ..errors import CodecError
from . import format_options as shared

if TYPE_CHECKING:
    from ..corpus import Input, Output, Task

LANG = "{lang}"


def _named(help: str, metavar: str = "NAME", **others: Any) -> Any:
    return Option(help=help, metavar=metavar, **others)


@dataclass(frozen=True, kw_only=True)
class Engine:
    """The component's settings. Those that are not given keep the component's defaults."""

    model: Annotated[
        str | None, _named("Hub name or folder. Default: facebook/nllb-200-distilled-600M.")
    ] = None
    translator: Annotated[str | None, _named("Another model to translate with.")] = None
    tokenizer: Annotated[str | None, _named("The base tokenizer of a fine-tuned model.")] = None
    method: Annotated[
        str | None, _named("lattice (the default), paper, exact, beam, markers or align.")
    ] = None
    method_config: Annotated[str | None, _named("The method's own settings.", "JSON")] = None
    weights: Annotated[str | None, _named("Calibrated ranker weights.", "FILE")] = None
    spans: Annotated[str | None, _named("The span groups to project. Default: all.", "LIST")] = None
    rename: Annotated[str | None, _named("New labels: PERSON=PER,GPE=LOC.", "LIST")] = None
    labels: Annotated[
        str | None, _named("Keep only these labels, after renaming: PER,LOC.", "LIST")
    ] = None
    min_score: Annotated[
        float | None, _named("Drop spans of lower confidence.", "X", min=0, max=1)
    ] = None
    beams: Annotated[int | None, _named("Beams to translate with. Default: 4.", "N", min=1)] = None
    temperature: Annotated[
        float | None, _named("Sample translations; 0 for no sampling.", "X", min=0)
    ] = None
    seed: Annotated[int | None, _named("The seed for sampling.", "N")] = None
    joint: Annotated[
        bool | None, Option("--joint", help="Translate a record's fields together, not apart.")
    ] = None
    device: Annotated[str | None, _named("auto (the default), cpu, cuda, cuda:1 or mps.")] = None
    precision: Annotated[str | None, _named("auto (the default), or a type like float32.")] = None
    batch_size: Annotated[int | None, _named("Lower it if memory is short.", "N", min=1)] = None

    def config(self) -> dict[str, Any]:
        parsers: dict[str, Callable[[str], Any]] = {
            "spans": _items,
            "labels": _items,
            "rename": shared.renames,
            "method_config": _json_object,
        }
        given = {key: value for key, value in asdict(self).items() if value is not None}
        return {key: parsers[key](v) if key in parsers else v for key, v in given.items()}


@dataclass(frozen=True, kw_only=True)
class Files:
    """How records are read and written."""

    report: Annotated[Path | None, _named("Also write an HTML report.", "FILE")] = None
    incomplete: Annotated[
        Literal["mark", "drop", "keep"] | None,
        Option(
            help="What to do with a sentence that lost a span: mark its other tokens as "
            "unannotated (the default for .spacy), drop it, or keep it (the default otherwise)."
        ),
    ] = None
    sharded: Annotated[
        bool, Option("--sharded", help="Write the output as a folder of .spacy files.")
    ] = False
    skip_invalid: shared.SkipInvalid = False
    format: shared.Format = None
    output_format: shared.OutputFormat = None
    encoding: shared.Encoding = None
    label_names: shared.LabelNames = None
    fields: shared.Fields = None
    tag_column: shared.TagColumn = None
    spans_key: shared.SpansKey = None
    scheme: shared.Scheme = None

    def input(self, path: Path, lang: str) -> "Input":
        from ..corpus import Input

        options = replace(self._options(), format=self.format, scheme=None)
        return Input(path, lang, options, self.skip_invalid)

    def output(self, path: Path, lang: str) -> "Output":
        """The output for one language, whose code replaces `{lang}` in the file names."""
        from ..corpus import Output

        options = replace(self._options(), format=self.output_format)
        report = self.report and for_language(self.report, lang)
        return Output(for_language(path, lang), options, self.incomplete, self.sharded, report)

    def _options(self) -> Any:
        names = ("encoding", "label_names", "fields", "tag_column", "spans_key", "scheme")
        return shared.make_options(**{name: getattr(self, name) for name in names})


@dataclass(frozen=True, kw_only=True)
class Running:
    """How the work is divided and resumed."""

    workers: Annotated[
        int | None, _named("Ray workers, each with its own copy of the model.", "N", min=1)
    ] = None
    ray_address: Annotated[str | None, _named("The Ray cluster to join.", "HOST:PORT")] = None
    shard_size: Annotated[int, _named("Records saved at a time.", "N", min=1)] = 250
    restart: Annotated[
        bool, Option("--restart", help="Discard earlier work on this output and start again.")
    ] = False

    def run(self, tasks: Sequence["Task"]) -> None:
        from ..corpus import run

        run(tasks, **asdict(self))


def languages(listed: str, *paths: Path | None) -> list[str]:
    """The codes in `de,fr`. If there are several, each of `paths` must tell them apart."""
    codes = list(dict.fromkeys(_items(listed)))
    if not codes:
        raise CodecError("No language is given. Name one, such as de, or several: de,fr,ro.")
    for path in paths:
        if len(codes) > 1 and path and LANG not in str(path):
            example = path.parent / f"{path.stem}.{LANG}{path.suffix}"
            raise CodecError(f"Several languages need {LANG} in the name {path}, as in {example}.")
    return codes


def for_language(path: Path, lang: str) -> Path:
    return Path(str(path).replace(LANG, lang))


def flatten(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each of a command's dataclass parameters by that class's fields."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @wraps(command)
    def flat(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{key: values.pop(key) for key in group.__dataclass_fields__})
        command(**values)

    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def _items(listed: str) -> list[str]:
    return [item for item in shared.split(listed) or () if item]


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise CodecError(f"""Cannot read --method-config {text!r}. Write it as '{{"name": 1}}'.""")
    return value
