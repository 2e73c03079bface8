"""`spacy-codec sentences`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..errors import CodecError, log
from ..files.writing import replacing
from ..settings import Settings
from .options import From, Nlp, Reading, Running, items, named, renames

if TYPE_CHECKING:
    from ..runner.inputs import CorpusStats


def sentences(
    source: Annotated[Path, Argument(help="The records to be translated, in any format.")],
    output: Annotated[Path, Argument(help="The file for the translator: .tsv, .csv or .xlf.")],
    *,
    source_lang: From = "en",
    to: Annotated[str | None, named("The target language, for XLIFF and TMX.", "LANG")] = None,
    translations: Annotated[Path | None, named("Leave out what this file has.", "FILE")] = None,
    nlp: Nlp = None,
    device: Annotated[str, named("Where --nlp runs.")] = "auto",
    spans: Annotated[str | None, named("The span groups that will be projected.", "LIST")] = None,
    labels: Annotated[str | None, named("The labels that will be projected.", "LIST")] = None,
    rename: Annotated[str | None, named("Their new names: PERSON=PER.", "LIST")] = None,
    spans_key: Annotated[str | None, named("Read JSON spans into this group.", "KEY")] = None,
    skip_invalid: Annotated[bool, Option("--skip-invalid", help="Skip broken records.")] = False,
    reading: Reading,
) -> None:
    """Write each distinct sentence once, for people to translate.

    `project --translations` reads them back. No sentence ends inside a span, so give both commands
    the same options for reading and choosing spans.

    \b
    Example:
      spacy-codec sentences en.jsonl todo.csv
    """
    from .. import exchange
    from ..exchange.entries import lookup_key
    from ..runner import Input

    settings = Settings(
        source_lang=source_lang,
        target_lang=to or source_lang,
        device=device,
        spans=None if spans is None else items(spans),
        labels=None if labels is None else items(labels),
        rename=renames(rename),
    )
    if translations and not to and not exchange.is_table(translations):
        raise CodecError(f"{translations} is read by language. Name the target's with --to.")
    with replacing(output, "list of sentences", source, *filter(None, [translations])) as draft:
        exchange.check_writable(output, settings.lang_pair)
        finished = (
            exchange.read_translations(translations, settings.lang_pair) if translations else {}
        )
        options = replace(reading.options(), spans_key=spans_key)
        records = Input(source, source_lang, options, skip_invalid)
        copy = draft.with_name(f"{draft.name}.shards")
        corpus = records.read(copy, Running.shard_size, settings.spans, with_docs=bool(nlp))
        for skipped in corpus.skipped:
            log(f"Skipped {skipped['error']}")
        distinct: dict[str, str] = {}
        for sentence in _sentences(corpus, settings, nlp):
            distinct.setdefault(lookup_key(sentence), sentence)
        known = set(map(lookup_key, finished))
        missing = [sentence for key, sentence in distinct.items() if key not in known]
        exchange.check_writable(output, settings.lang_pair)  # Tagging can take hours.
        exchange.write_sentences(missing, draft, source_lang, to)
    noun = "sentence" if len(missing) == 1 else "sentences"
    others = (
        f" {translations} has the other {len(distinct) - len(missing):,}." if translations else ""
    )
    log(f"Wrote {len(missing):,} {noun} to {output}.{others}")


def _sentences(corpus: "CorpusStats", settings: Settings, nlp: str | None) -> Iterator[str]:
    """Yield the corpus's sentences. It is tagged in shards, as in a run, so it is split alike."""
    from ..runner.steps import Tag
    from ..stages import sentences_of

    shards = map(corpus.shard, range(corpus.shards))
    for shard in map(Tag(nlp, settings), shards) if nlp else shards:
        for _, record, _ in shard.inputs:
            yield from sentences_of(record, settings)
