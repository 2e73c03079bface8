"""The options that commands share. A command takes a group of them as one parameter."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ..errors import CodecError
from ..settings import Settings

if TYPE_CHECKING:
    from ..formats import Options
    from ..runner import Job, Task
    from ..runner.outputs import Page

LANG = "{lang}"


def named(help: str, metavar: str = "NAME", *flags: str, **others: Any) -> Any:
    return Option(*flags, help=help, metavar=metavar, **others)


From = Annotated[str, named("The input's language.", "LANG", "--from")]
To = Annotated[str, named("The target language, or several: de,fr,ro.", "LANG")]
Nlp = Annotated[str | None, named("Find the spans with a spaCy pipeline, or with hf:NAME.")]
Onto = Annotated[Path | None, named("The same records, translated: use them as they are.", "FILE")]
Parallel = Annotated[
    tuple[Path, Path] | None,
    named("Line-parallel text to learn a lexicon from. SOURCE is in --from.", "SOURCE TARGET"),
]
Guidelines = Annotated[Path | None, named("Text for the report to show its reviewers.", "FILE")]


def page_for(report: Path | None, guidelines: Path | None, earlier: str = "") -> "Page | None":
    from ..files.text import located, whole
    from ..report import Report
    from ..runner.outputs import Page

    if not guidelines:
        return Page(report, Report, earlier) if report else None
    if not report:
        raise CodecError("--guidelines are shown in the report. Add --report FILE.")
    try:
        return Page(report, Report, whole(guidelines))
    except (CodecError, OSError) as error:
        raise located(error, guidelines) from None


@dataclass(frozen=True, kw_only=True)
class Reading:
    format: Annotated[str | None, named("The input's format, if the guess is wrong.")] = None
    encoding: Annotated[str | None, named("The input's encoding, if not UTF-8 or UTF-16.")] = None
    label_names: Annotated[
        str | None, named("What integer tags stand for: O,B-PER,... or a file of them.", "LIST")
    ] = None
    fields: Annotated[
        str | None, named("The text fields: premise,hypothesis, or 1,2 with no header.", "LIST")
    ] = None
    offsets: Annotated[
        str | None, named("What offsets count: codepoints, utf16, crlf or inclusive.")
    ] = None
    layout: Annotated[
        str | None, named("Where records have their text and spans, if the guess is wrong.", "YAML")
    ] = None
    tag_column: Annotated[int | None, named("CoNLL's tags, from 1; 0 for none.", "N")] = None
    suggestions: Annotated[
        bool,
        Option("--suggestions", help="Take a model's predictions where no person gave labels."),
    ] = False

    def options(self) -> "Options":
        from ..formats import Options

        names = self.label_names
        if names and "," not in names and Path(names).is_file():
            listed = Path(names).read_text(encoding="utf-8-sig", errors="replace")
            names = ",".join(listed.strip().splitlines())
        given = {key: value for key, value in vars(self).items() if hasattr(Options, key)}
        return replace(Options(**given), label_names=split(names), fields=split(self.fields))


@dataclass(frozen=True, kw_only=True)
class Converting(Reading):
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="List broken records and go on without them.")
    ] = False
    output_format: Annotated[str | None, named("The format, if not the extension's.")] = None
    spans_key: Annotated[str | None, named("Read JSON spans into this group.", "KEY")] = None
    scheme: Annotated[
        str | None, named("The tags to write: iob2, iob1, bioes, biluo, bmes, io.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Files(Converting):
    report: Annotated[Path | None, named("Also write an HTML report.", "FILE")] = None
    guidelines: Guidelines = None
    incomplete: Annotated[
        Literal["mark", "drop", "keep"] | None,
        Option(
            help="What to do with a sentence that lost a span: mark its other tokens as "
            "unannotated (the default for entities in .spacy), drop it (otherwise), or keep it."
        ),
    ] = None
    flagged: Annotated[
        Literal["mark", "drop", "keep"] | None,
        Option(help="The same for a doubtful or failed translation. The default is drop."),
    ] = None
    sharded: Annotated[
        bool, Option("--sharded", help="Write the output as a folder of .spacy files.")
    ] = False

    bitext: Parallel = None
    order_check: Annotated[
        bool, Option(help="Stop if parallel files have slipped out of step.")
    ] = True

    @property
    def each_language(self) -> list[Path | None]:
        """The files of which each target language needs its own."""
        return [self.report, self.bitext and self.bitext[1]]

    def task(
        self,
        job: "Job",
        source: Path,
        output: Path,
        onto: Onto = None,
        format: str | None = None,
        reuse: Path | None = None,
    ) -> "Task":
        """`{lang}` in file names stands for the job's language. `format` is that of `onto`."""
        from ..runner import Input, Output, Task
        from ..runner.bitext import Bitext
        from ..runner.store import ProjectionStore

        lang, options = job.settings.target_lang, self.options()
        reading = replace(options, scheme=None)
        supplied = (
            Input(for_language(lang, onto), lang, replace(reading, format=format)) if onto else None
        )
        input_lang = lang if job.reads_target else job.settings.lang_pair[0]
        bitext = self.bitext and Bitext(*(for_language(lang, path) for path in self.bitext))
        checks: dict[str, Any] = {
            "skip_invalid": self.skip_invalid,
            "check_order": self.order_check,
        }
        records = Input(source, input_lang, reading, onto=supplied, bitext=bitext, **checks)
        if reuse:
            (earlier := ProjectionStore(for_language(lang, reuse))).check_reuse(job.settings)
            may_ask = bool(job.settings.translator or job.settings.translations)
            records = replace(records, reuse=earlier, asks_again=may_ask)
        report, guidelines = (x and for_language(lang, x) for x in (self.report, self.guidelines))
        page = page_for(report, guidelines)
        writing = replace(options, format=self.output_format)
        written = Output(
            for_language(lang, output), writing, self.incomplete, self.sharded, page, self.flagged
        )
        return Task(job, records, written)


def for_language(lang: str, path: Path) -> Path:
    return Path(str(path).replace(LANG, lang))


@dataclass(frozen=True, kw_only=True)
class Running:
    """How the work is divided and resumed."""

    workers: Annotated[
        int | None, named("Ray workers, each with its own copy of the model.", "N", min=1)
    ] = None
    ray_address: Annotated[str | None, named("The Ray cluster to join.", "HOST:PORT")] = None
    shard_size: Annotated[int, named("Records saved at a time.", "N", min=1)] = 250
    restart: Annotated[
        bool, Option("--restart", help="Discard earlier work on this output, translations too.")
    ] = False
    limit: Annotated[
        int | None, named("Try the first N records, and say how long all would take.", "N", min=1)
    ] = None

    def run(self, tasks: Sequence["Task"]) -> list[dict[str, Any]]:
        from ..runner import run

        return run(tasks, **asdict(self))


def each_language(
    settings: Settings, source: str, targets: str, *paths: Path | None
) -> list[Settings]:
    """For each code in `de,fr`. If there are several, each of `paths` must tell them apart."""
    codes = list(dict.fromkeys(items(targets)))
    if not codes:
        raise CodecError("No language is given. Name one, such as de, or several: de,fr,ro.")
    routes = [_into(code, replace(settings, source_lang=source)) for code in codes]
    for path in (*paths, *_one_way_tables(routes)):
        if len(codes) > 1 and path and LANG not in str(path):
            example = path.parent / f"{path.stem}.{LANG}{path.suffix}"
            raise CodecError(f"Several languages need {LANG} in the name {path}, as in {example}.")
    return routes


def _one_way_tables(routes: Sequence[Settings]) -> Iterator[Path]:
    """The files that two languages read alike, as they do not name the languages."""
    for first, second in combinations(routes, 2):
        from ..pipeline.translation_memory import TABLES, TranslationMemory

        for name in TABLES:
            path = getattr(first, name)
            is_shared = path and path == getattr(second, name)
            if is_shared and TranslationMemory(first).table(name) == TranslationMemory(
                second
            ).table(name):
                yield Path(path)


def _into(lang: str, settings: Settings) -> Settings:
    files = {name: getattr(settings, name) for name in ("lexicon", "glossary", "translations")}
    own = {name: path.replace(LANG, lang) for name, path in files.items() if path}
    return replace(settings, target_lang=lang, **own)


def split(listed: str | None) -> tuple[str, ...] | None:
    return tuple(item.strip() for item in listed.split(",")) if listed else None


def renames(listed: str | None) -> dict[str, str]:
    pairs = [[side.strip() for side in item.split("=")] for item in items(listed)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise CodecError(f"Cannot read --rename {listed!r}. Write it as PERSON=PER,GPE=LOC.")
    return dict(pairs)


def items(listed: str | None) -> list[str]:
    return [item for item in split(listed) or () if item]
