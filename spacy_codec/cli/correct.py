"""`spacy-codec correct`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..errors import log
from .options import Guidelines, Reading, named, page_for

Policy = Annotated[
    Literal["mark", "drop", "keep"] | None,
    Option(help="For unreviewed sentences, as in `project`. The default is the corpus's own."),
]


def correct(
    corpus: Annotated[Path, Argument(help="The output of a run.")],
    corrections: Annotated[
        list[Path], Argument(help="Files that its report saved, or another tool's exports.")
    ],
    output: Annotated[Path, Argument(help="Its extension gives the format.")],
    *,
    report: Annotated[Path | None, named("Also write a new HTML report.", "FILE")] = None,
    guidelines: Guidelines = None,
    output_format: Annotated[str | None, named("The format, if not the corpus's.")] = None,
    incomplete: Policy = None,
    flagged: Policy = None,
    spread: Annotated[
        bool, Option("--spread", help="Also propagate the fixes to the unreviewed entities.")
    ] = False,
    reworded: Annotated[
        bool, Option("--reworded", help="Take an export even if most of its texts were changed.")
    ] = False,
    missing: Annotated[
        Literal["keep", "reject"] | None,
        Option(help="What to do with the corpus's records that an export lacks."),
    ] = None,
    accept_unchanged: Annotated[
        bool, Option("--accept-unchanged", help="Count an export's unchanged records as reviewed.")
    ] = False,
    reading: Reading,
) -> None:
    """Apply people's corrections to a projected corpus. It needs no model.

    The input options apply to another tool's exports.

    \b
    Example:
      spacy-codec correct de.conll corrections.json de.fixed.conll
    """
    from ..formats import Options
    from ..formats.files import suffix
    from ..review.correcting import Corrections, correct
    from ..runner import Output
    from ..runner.store import ProjectionStore
    from ..runner.summary import summarise

    store = ProjectionStore(corpus)
    earlier, policies = store.settings, store.policies
    is_same_format = suffix(output) == suffix(corpus) and not output_format
    options = Options(**earlier.get("output", {}))
    if not is_same_format:
        options = replace(options, format=output_format)
        # Each format has its own default for the rest.
        policies = {name: policy for name, policy in policies.items() if policy == "drop"}
    written = Output(
        output,
        options,
        incomplete or policies.get("incomplete"),
        is_same_format and earlier.get("sharded", False),
        page_for(report, guidelines, earlier.get("guidelines", "")),
        flagged or policies.get("flagged"),
        marked=store.manifest.marked,
    ).checked()
    _, example = next(store.records())
    written = written.with_defaults(example, is_own_text="given" in earlier)
    reviewed = Corrections(
        store, corrections, reading.options(), accept_unchanged, reworded, missing
    )
    manifest = correct(reviewed, written, spread)
    log(summarise(manifest, written, []))
