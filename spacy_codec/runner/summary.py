"""The summary that a run prints, and the test of whether the run failed."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..records.counts import OUTCOMES
from ..records.record import FILTERED
from ..settings import NO_TRANSLATOR
from .card import LICENSE
from .manifest import Manifest
from .outputs import Output
from .writer import DROPPED, FAILURES, FLAGGED, LEFT_OUT, SKIPPED

MAX_SHOWN = 5  # Of the skipped records, and of the skewed labels. Files list them all.
# A run fails if more than this share of its sentences, and so many more, got no translation.
MAX_FAILED_SHARE, MAX_FAILED_EXTRA = 0.2, 2

Line = tuple[str, str]  # A heading and its text.


class Timing(NamedTuple):
    loading: float  # The seconds for reading the input, learning a lexicon and loading the models.
    working: float  # The seconds for all the rest.
    records: int
    scale: float | None  # After a trial, how many times as much text the whole input has.


def failure(manifest: Manifest, output: Output | None = None) -> str | None:
    """Return why a run counts as failed, or None if it succeeded."""
    counts = manifest.counts
    failed, sentences = sum(counts["failed"].values()), counts["sentences"]
    if failed > MAX_FAILED_SHARE * sentences + MAX_FAILED_EXTRA or 0 < failed == sentences:
        listed = f" They are listed in {output.beside(FLAGGED)}." if output else ""
        return (
            f"{failed:,} of {_count(sentences, 'sentence')} got no translation "
            f"({_listed(counts['failed'])}).{listed} {_remedy(manifest)}"
        )
    if not counts["written"]:
        listed = f" See {output.beside(LEFT_OUT)}." if output else ""
        return (
            f"Every record was left out ({_listed(counts['left_out'])}).{listed} Check the "
            "languages, the translation and --evidence."
        )
    return None


def _remedy(manifest: Manifest) -> str:
    """Return the advice for missing translations, which depends on where they came from."""
    settings, inputs = manifest.settings, manifest.inputs
    if supplied := inputs.get("onto") or (
        settings.get("translator") == NO_TRANSLATOR and settings["translations"]
    ):
        return f"Check that {supplied} has each one's translation, in the target language."
    if manifest.models.get("engine") == "none":
        return "Check the translations that came with the input."
    return "Check the translator, and run the command again: it asks for no others."


def summarise(
    manifest: Manifest, output: Output, skipped: list[dict[str, Any]], timing: Timing | None = None
) -> str:
    """Return a manifest as a few lines. Each sentence and each span is counted in one of them."""
    counts = manifest.counts
    parts = [
        *_sentences(counts, output),
        *_spans(manifest, output),
        *_review(manifest),
        *_other_losses(manifest, output, skipped),
        *_run(manifest, output, timing),
    ]
    lines = [
        f"  {heading + ':':<12}{text}" if heading else f"    {text}" for heading, text in parts
    ]
    first = f"Wrote {counts['written']:,} of {counts['read']:,} records to {output.path}"
    return "\n".join([first, *lines])


def _sentences(counts: dict[str, Any], output: Output) -> Iterator[Line]:
    outcomes = {name.replace("_", " "): counts[name] for name in OUTCOMES if counts[name]}
    terms = [f"{sum(reasons.values()):,} {name}" for name, reasons in outcomes.items()]
    yield (
        "Sentences",
        " + ".join([f"{counts['sentences']:,} = {counts['complete']:,} complete", *terms]),
    )
    explanations = {
        "marked": "the tokens outside their entities are unannotated",
        "kept": "written as they are (see --incomplete and --flagged)",
        "left out": f"listed in {output.beside(LEFT_OUT)}",
    }
    for name, reasons in outcomes.items():
        yield name.capitalize(), f"{_listed(reasons)}; {explanations[name]}"
    if counts["flags"]:
        yield "Flags", f"{', '.join(counts['flags'])}; listed in {output.beside(FLAGGED)}"


def _spans(manifest: Manifest, output: Output) -> Iterator[Line]:
    counts = manifest.counts
    spans, placed, filtered = counts["spans"], counts["placed"], counts["reasons"].get(FILTERED, 0)
    share = ""
    if spans > filtered:
        among = " of those that --labels keeps" if filtered else ""
        share = f" ({placed / (spans - filtered):.1%}{among})"
    yield "Spans", f"{spans:,} = {placed:,} projected{share} + {counts['dropped']:,} dropped"
    if counts["dropped"]:
        yield "Dropped", f"{_listed(counts['reasons'])}; listed in {output.beside(DROPPED)}"
    if (precision := counts["estimated_precision"]) is not None:
        is_calibrated = manifest.settings.get("method", "lattice") == "lattice"
        caveat = "" if is_calibrated else ", which for this method only rank the spans"
        yield "Precision", f"about {precision:.0f}%, an estimate from the confidences{caveat}"
    if 0 < filtered == spans:
        yield "Warning", f"--labels keeps none of the spans' labels: {', '.join(counts['labels'])}"
    for label in _absent(manifest.settings, counts["labels"]):
        yield "Warning", f"No span has the label {label}, which --keep lists"


def _review(manifest: Manifest) -> Iterator[Line]:
    for audit in manifest.audits:
        when = f"Round {audit['round']}" if "round" in audit else "An earlier round"
        precision = f"{audit['precision']:.1f}% precision before correcting"
        interval = "95% interval {:.1f} to {:.1f}".format(*audit["interval"])
        spans = _count(audit["spans"], "span")
        sentences = _count(audit["sentences"], "random sentence")
        yield "Audit", f"{when}: {precision} ({interval}), from {spans} in {sentences}"
    if (reviews := manifest.counts["reviews"]).keys() - {"unreviewed"}:
        yield "Review", _listed(dict(sorted(reviews.items())))
    if disputed := len(manifest.disputed):
        yield "Disputed", f"{_count(disputed, 'sentence')}, unchanged until someone chooses"


def _other_losses(manifest: Manifest, output: Output, skipped: list[dict]) -> Iterator[Line]:
    counts = manifest.counts
    if relations := dict(counts["relations"]):
        total = relations.pop("all")
        kept = total - sum(relations.values())
        lost = f"; {_listed(relations)}, listed in {output.beside(DROPPED)}" if relations else ""
        yield "Relations", f"{kept:,} of {total:,} kept{lost}"
    if left_behind := counts["left_behind"]:
        yield "Not kept", f"{', '.join(left_behind)}, which cannot be transferred to this output"
    if manifest.marked:
        yield "Failures", f"the field {FAILURES} says what is wrong with a record, if anything is"
    for skew in counts["skewed"][:MAX_SHOWN]:
        yield "Skewed", _skew(**skew)
    if skipped:
        yield "Skipped", f"{_count(len(skipped), 'record')}; listed in {output.beside(SKIPPED)}"
        yield from (("", entry["error"]) for entry in skipped[:MAX_SHOWN])


def _run(manifest: Manifest, output: Output, timing: Timing | None) -> Iterator[Line]:
    if models := manifest.models.items():
        named = (f"{key} {value}" for key, value in models if value and LICENSE not in key)
        yield "Ran with", ", ".join(named)
    if output.report:
        yield "Report", str(output.report.path)
    if timing:
        rate = f"{timing.records / timing.working:,.1f} records a second"
        yield "Time", f"{_clock(timing.loading)} to start, then {_clock(timing.working)} at {rate}"
    if timing and timing.scale:
        whole = _clock(timing.loading + timing.working * timing.scale)
        yield "Estimate", f"about {whole} for the whole input, without --limit"


def _skew(field: str | None, name: str, lost: int, of: int, others: float) -> str:
    what, unit = (f"{field} {name!r}", "record") if field else (f"the label {name}", "span")
    share = f"{lost:,} of its {_count(of, unit)} ({lost / of:.0%})"
    return f"{what} lost {share}, against {others:.0%} of the others"


def _clock(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _absent(settings: dict[str, Any], labels: Collection[str]) -> list[str]:
    """Return the labels in `keep` that no span has, even after renaming."""
    kept = settings.get("keep", ())
    return [label for label in kept if settings["rename"].get(label, label) not in labels]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
