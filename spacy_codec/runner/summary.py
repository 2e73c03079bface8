"""A manifest in a few lines."""

from collections.abc import Collection
from typing import Any, NamedTuple

from ..records.filters import SENTENCE_REMOVED
from ..records.record import FILTERED
from ..settings import NO_TRANSLATOR
from .card import LICENSE
from .outputs import Output
from .writer import DROPPED, FAILURES, FLAGGED, LEFT_OUT, SKIPPED

SHOWN = 5  # Skipped records, or skewed labels. A file lists all.
MUCH, FEW = 0.2, 2  # A run fails with more than this share of its sentences, and so many more.
_INCOMPLETE = {
    "auto": "their other tokens are marked as unannotated, unless they are listed as left out",
    "mark": "their other tokens are marked as unannotated",
    "drop": "left out",
    "keep": "kept, with the lost spans unlabelled (see --incomplete)",
}
_FLAGGED = {
    "mark": "their other tokens are marked as unannotated",
    "drop": "left out",
    "keep": "kept (see --flagged)",
}


class Pace(NamedTuple):
    loading: float  # Seconds for reading the input, learning a lexicon and loading the models,
    working: float  # and for all the rest.
    records: int
    scale: float | None  # After a trial, how many times as much text there is in all.


def failure(manifest: dict[str, Any], output: Output | None = None) -> str | None:
    """Why a run should not pass for a success, if it should not."""
    counts = manifest["counts"]
    failed, sentences = sum(counts.get("failed", {}).values()), sum(counts["reviews"].values())
    if failed > MUCH * sentences + FEW or 0 < failed == sentences:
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


def _remedy(manifest: dict[str, Any]) -> str:
    """Return the advice for missing translations, which depends on where they came from."""
    settings, inputs = manifest["settings"], manifest.get("inputs", {})
    if supplied := inputs.get("onto") or (
        settings.get("translator") == NO_TRANSLATOR and settings["translations"]
    ):
        return f"Check that {supplied} has each one's translation, in the target language."
    if manifest["models"].get("engine") == "none":
        return "Check the translations that came with the input."
    return "Check the translator, and run the command again: it asks for no others."


def summarise(
    manifest: dict[str, Any],
    output: Output,
    skipped: list[dict[str, Any]],
    pace: Pace | None = None,
) -> str:
    counts = manifest["counts"]
    reasons = dict(counts["reasons"])
    filtered, removed = reasons.pop(FILTERED, 0), reasons.pop(SENTENCE_REMOVED, 0)
    placed = counts["placed"] + removed
    spans = placed + sum(reasons.values())
    described = manifest["models"].items()
    models = (f"{key} {value}" for key, value in described if value and LICENSE not in key)
    lines = [f"Wrote {counts['written']:,} of {counts['read']:,} records to {output.path}"]

    def add(heading: str, text: str) -> None:
        lines.append(f"  {heading + ':':<12}{text}")

    if spans:
        gone = f"; {removed:,} in sentences that were left out" if removed else ""
        add("Placed", f"{placed:,} of {spans:,} spans ({placed / spans:.1%}){gone}")
    else:
        add("Placed", "there were no spans to place")
    if (expected := counts.get("estimated_precision")) is not None:
        is_fitted = manifest["settings"].get("method", "lattice") == "lattice"
        doubt = "" if is_fitted else ", which for this method only rank the spans"
        add("Precision", f"about {expected:.0f}%, an estimate from the confidences{doubt}")
    for audit in manifest.get("audits", ()):
        interval = "95% interval {:.1f} to {:.1f}".format(*audit["interval"])
        sample = (
            f"{_count(audit['spans'], 'span')} in {_count(audit['sentences'], 'random sentence')}"
        )
        when = f"Round {audit['round']}" if "round" in audit else "An earlier round"
        precision = f"{audit['precision']:.1f}% precision before correcting"
        add("Audit", f"{when}: {precision} ({interval}), from {sample}")
    if (reviews := counts.get("reviews", {})).keys() - {"unreviewed"}:
        add("Sentences", _listed(dict(sorted(reviews.items()))))
    if disputed := manifest.get("disputed"):
        add("Disputed", f"{_count(len(disputed), 'sentence')}, unchanged until someone chooses")
    if filtered:
        add("Filtered", f"{_count(filtered, 'span')} that --labels leaves out")
    if filtered and not spans:
        add("Warning", f"--labels keeps none of the spans' labels: {', '.join(counts['labels'])}")
    for label in _absent(manifest["settings"], counts["labels"]):
        add("Warning", f"No span has the label {label}, which --keep lists")
    if reasons:
        add("Dropped", f"{_listed(reasons)}; listed in {output.beside(DROPPED)}")
    if relations := dict(counts.get("relations", {})):
        total = relations.pop("all")
        kept = total - sum(relations.values())
        lost = f"; {_listed(relations)}, listed in {output.beside(DROPPED)}" if relations else ""
        add("Relations", f"{kept:,} of {total:,} kept{lost}")
    if behind := counts.get("left_behind"):
        add("Not kept", f"{', '.join(behind)}, which cannot travel to this output")
    if counts["incomplete"]:
        treatment = _INCOMPLETE[manifest["settings"]["incomplete"]]
        add("Incomplete", f"{_count(counts['incomplete'], 'sentence')}; {treatment}")
    if counts["flags"]:
        treatment = f"; {_FLAGGED[manifest['settings']['flagged']]}" if counts["flagged"] else ""
        add("Flagged", f"{_listed(counts['flags'])}{treatment}; listed in {output.beside(FLAGGED)}")
    if left_out := counts.get("left_out"):
        total = _count(sum(left_out.values()), "sentence")
        add("Left out", f"{total} ({_listed(left_out)}); listed in {output.beside(LEFT_OUT)}")
    if manifest.get("marked"):
        add("Marked", f"the field {FAILURES} says what is wrong with a record, if anything is")
    for skew in counts.get("skewed", ())[:SHOWN]:
        add("Skewed", _skew(**skew))
    if skipped:
        add("Skipped", f"{_count(len(skipped), 'record')}; listed in {output.beside(SKIPPED)}")
        lines += [f"    {entry['error']}" for entry in skipped[:SHOWN]]
    if manifest["models"]:
        add("Ran with", ", ".join(models))
    if output.report:
        add("Report", str(output.report.path))
    if pace:
        rate = f"{pace.records / pace.working:,.1f} records a second"
        add("Time", f"{_clock(pace.loading)} to start, then {_clock(pace.working)} at {rate}")
    if pace and pace.scale:
        whole = _clock(pace.loading + pace.working * pace.scale)
        add("Estimate", f"about {whole} for the whole input, without --limit")
    return "\n".join(lines)


def _skew(field: str | None, name: str, lost: int, of: int, others: float) -> str:
    what, unit = (f"{field} {name!r}", "record") if field else (f"the label {name}", "span")
    share = f"{lost:,} of its {_count(of, unit)} ({lost / of:.0%})"
    return f"{what} lost {share}, against {others:.0%} of the others"


def _clock(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{seconds:.1f} s" if seconds < 120 else f"{hours} h " * bool(hours) + f"{minutes} min"


def _absent(settings: dict[str, Any], labels: Collection[str]) -> list[str]:
    """Those of `keep` that are not among the output's labels, even when renamed."""
    kept = settings.get("keep", ())
    return [label for label in kept if settings["rename"].get(label, label) not in labels]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
