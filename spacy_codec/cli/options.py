"""The options that commands share. A command takes a group of them as one dataclass parameter."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from ..errors import CodecError
from ..settings import Section, Settings

if TYPE_CHECKING:
    from ..formats import Options
    from ..runner import Job, Task
    from ..runner.outputs import Page

LANG = "{lang}"
INPUT, OUTPUT, FILTERS, RUNNING = Section.INPUT, Section.OUTPUT, Section.FILTERS, Section.RUNNING


def named(
    help: str, metavar: str = "NAME", *flags: str, section: Section = Section.MAIN, **others: Any
) -> Any:
    """Declare an option that takes a value."""
    return Option(*flags, help=help, metavar=metavar, rich_help_panel=section, **others)


def switch(flag: str, help: str, section: Section) -> Any:
    """Declare an option that is off unless it is given."""
    return Option(flag, help=help, rich_help_panel=section)


From = Annotated[str, named("The input's language.", "LANG", "--from")]
To = Annotated[str, named("The target language, or several: de,fr,ro.", "LANG")]
Nlp = Annotated[str | None, named("Find the spans with a spaCy pipeline, or with hf:NAME.")]
Onto = Annotated[Path | None, named("Project onto this translation of the records.", "FILE")]
Parallel = Annotated[
    tuple[Path, Path] | None,
    named(
        "Parallel text to train the lexicon on. SOURCE is in --from.",
        "SOURCE TARGET",
        section=Section.PROJECTION,
    ),
]
OrderCheck = Annotated[
    bool, Option(help="Stop if parallel files are misaligned.", rich_help_panel=INPUT)
]
Guidelines = Annotated[
    Path | None, named("Text for the report to show its reviewers.", "FILE", section=OUTPUT)
]


def page_for(report: Path | None, guidelines: Path | None, earlier: str = "") -> "Page | None":
    """Return the review page that `--report` asks for. `earlier` are the default guidelines."""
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
    """The options for reading a file."""

    format: Annotated[
        str | None, named("The input's format, if the guess is wrong.", section=INPUT)
    ] = None
    encoding: Annotated[
        str | None, named("Its encoding, if not UTF-8 or UTF-16.", section=INPUT)
    ] = None
    label_names: Annotated[
        str | None,
        named("What integer tags stand for: O,B-PER,... or a file of them.", "LIST", section=INPUT),
    ] = None
    fields: Annotated[
        str | None,
        named("The text fields: premise,hypothesis, or 1,2 with no header.", "LIST", section=INPUT),
    ] = None
    offsets: Annotated[
        str | None,
        named("What offsets count: codepoints, utf16, crlf or inclusive.", section=INPUT),
    ] = None
    layout: Annotated[
        str | None,
        named(
            "Where records have their text and spans, if the guess is wrong.", "YAML", section=INPUT
        ),
    ] = None
    tag_column: Annotated[
        int | None, named("CoNLL's tag column, from 1; 0 for none.", "N", section=INPUT)
    ] = None
    suggestions: Annotated[
        bool,
        switch("--suggestions", "Take a model's predictions where no person gave labels.", INPUT),
    ] = False

    def options(self) -> "Options":
        from ..formats import Options

        names = self.label_names
        if names and "," not in names and Path(names).is_file():
            text = Path(names).read_text(encoding="utf-8-sig", errors="replace")
            names = ",".join(text.strip().splitlines())
        given = {key: value for key, value in vars(self).items() if hasattr(Options, key)}
        return replace(Options(**given), label_names=split(names), fields=split(self.fields))


@dataclass(frozen=True, kw_only=True)
class Converting(Reading):
    """The options for reading one file and writing another."""

    skip_invalid: Annotated[
        bool, switch("--skip-invalid", "List broken records and go on without them.", INPUT)
    ] = False
    output_format: Annotated[
        str | None, named("The format, if not the extension's.", section=OUTPUT)
    ] = None
    spans_key: Annotated[
        str | None, named("Read JSON spans into this group.", "KEY", section=INPUT)
    ] = None
    scheme: Annotated[
        str | None,
        named("The tagging scheme: iob2, iob1, bioes, biluo, bmes or io.", section=OUTPUT),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Files(Converting):
    """The options for the files of a run."""

    report: Annotated[Path | None, named("Also write an HTML page for review.", "FILE")] = None
    guidelines: Guidelines = None
    incomplete: Annotated[
        Literal["mark", "drop", "keep"] | None,
        Option(
            help="What to do with a sentence that lost a span: mark its other tokens as "
            "unannotated (the default for entities in .spacy), drop it (otherwise), or keep it.",
            rich_help_panel=FILTERS,
        ),
    ] = None
    flagged: Annotated[
        Literal["mark", "drop", "keep"] | None,
        Option(
            help="The same for a translation that fails a quality check. [default: drop]",
            rich_help_panel=FILTERS,
        ),
    ] = None
    sharded: Annotated[
        bool, switch("--sharded", "Write the output as a folder of .spacy files.", OUTPUT)
    ] = False
    bitext: Parallel = None
    order_check: OrderCheck = True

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
        """Return a job's task, with its language for `{lang}`. `format` is that of `onto`."""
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
            has_translator = bool(job.settings.translator or job.settings.translations)
            records = replace(records, reuse=earlier, retries_failed=has_translator)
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
    """The options for how the work is divided and resumed."""

    workers: Annotated[
        int | None,
        named("Ray workers, each with its own copy of the model.", "N", min=1, section=RUNNING),
    ] = None
    ray_address: Annotated[
        str | None, named("The Ray cluster to join.", "HOST:PORT", section=RUNNING)
    ] = None
    shard_size: Annotated[int, named("Records saved at a time.", "N", min=1, section=RUNNING)] = 250
    restart: Annotated[
        bool, switch("--restart", "Discard earlier work on this output, translations too.", RUNNING)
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
    """Return the settings for each code in `de,fr`. With several, `paths` must hold `{lang}`."""
    codes = list(dict.fromkeys(items(targets)))
    if not codes:
        raise CodecError("No language is given. Name one, such as de, or several: de,fr,ro.")
    by_language = [_for_target(code, replace(settings, source_lang=source)) for code in codes]
    for path in (*paths, *_shared_tables(by_language)):
        if len(codes) > 1 and path and LANG not in str(path):
            example = path.parent / f"{path.stem}.{LANG}{path.suffix}"
            raise CodecError(f"Several languages need {LANG} in the name {path}, as in {example}.")
    return by_language


def _shared_tables(by_language: Sequence[Settings]) -> Iterator[Path]:
    """Yield the glossaries and translation files that two target languages would read alike."""
    for first, second in combinations(by_language, 2):
        from ..pipeline.translation_memory import TABLES, TranslationMemory

        memories = TranslationMemory(first), TranslationMemory(second)
        for name in TABLES:
            path = getattr(first, name)
            is_shared = path and path == getattr(second, name)
            if is_shared and memories[0].table(name) == memories[1].table(name):
                yield Path(path)


def _for_target(lang: str, settings: Settings) -> Settings:
    files = {name: getattr(settings, name) for name in ("lexicon", "glossary", "translations")}
    paths = {name: path.replace(LANG, lang) for name, path in files.items() if path}
    return replace(settings, target_lang=lang, **paths)


def split(text: str | None) -> tuple[str, ...] | None:
    """Split an option's value at commas, keeping empty items. An unset option gives None."""
    return tuple(item.strip() for item in text.split(",")) if text else None


def renames(text: str | None) -> dict[str, str]:
    """Parse `OLD=NEW,OLD=NEW`."""
    pairs = [[side.strip() for side in item.split("=")] for item in items(text)]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise CodecError(f"Cannot read --rename {text!r}. Write it as PERSON=PER,GPE=LOC.")
    return dict(pairs)


def items(text: str | None) -> list[str]:
    """Return the items of a comma-separated option that are not empty."""
    return [item for item in split(text) or () if item]
