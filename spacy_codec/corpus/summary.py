"""A manifest in a few lines."""

from collections.abc import Collection
from typing import Any

from ..projection.record import FILTERED
from .outputs import DROPPED, FLAGGED, SKIPPED, Output

SHOWN = 5  # Skipped records; their file lists all.
_INCOMPLETE = {
    "mark": "a lost entity's sentence has its other tokens marked as unannotated",
    "drop": "left out",
    "keep": "kept, with the lost spans unlabelled (see --incomplete)",
}
_FLAGGED = {
    "mark": "their other tokens are marked as unannotated",
    "drop": "left out",
    "keep": "kept (see --flagged)",
}


def summarise(manifest: dict[str, Any], output: Output, skipped: list[dict[str, Any]]) -> str:
    counts = manifest["counts"]
    spans = counts["placed"] + counts["dropped"]
    models = (f"{key} {value}" for key, value in manifest["models"].items() if value)
    lines = [f"Wrote {counts['written']:,} of {counts['read']:,} records to {output.path}"]

    def add(heading: str, text: str) -> None:
        lines.append(f"  {heading + ':':<12}{text}")

    if spans:
        add("Placed", f"{counts['placed']:,} of {spans:,} spans ({counts['placed'] / spans:.1%})")
    else:
        add("Placed", "there were no spans to place")
    if (expected := counts.get("estimated_precision")) is not None:
        is_fitted = manifest["settings"].get("method", "lattice") == "lattice"
        doubt = "" if is_fitted else ", which for this method only rank the spans"
        add("Precision", f"about {expected:.0f}%, an estimate from the confidences{doubt}")
    if audit := manifest.get("audit"):
        interval = "95% interval {:.1f} to {:.1f}".format(*audit["interval"])
        sample = (
            f"{_count(audit['spans'], 'span')} in {_count(audit['sentences'], 'random sentence')}"
        )
        add(
            "Audit",
            f"{audit['precision']:.1f}% precision before correcting ({interval}), from {sample}",
        )
    if (reviews := counts.get("reviews", {})).keys() - {"unreviewed"}:
        add("Sentences", _listed(dict(sorted(reviews.items()))))
    if spans and counts["reasons"].get(FILTERED) == spans:
        add("Warning", f"--labels keeps none of the input's: {', '.join(counts['labels'])}")
    for label in _absent(manifest["settings"], counts["labels"]):
        add("Warning", f"No span has the label {label}, which --keep lists")
    if counts["dropped"]:
        add("Dropped", f"{_listed(counts['reasons'])}; listed in {output.beside(DROPPED)}")
    if counts["incomplete"]:
        treatment = _INCOMPLETE[manifest["settings"]["incomplete"]]
        add("Incomplete", f"{_count(counts['incomplete'], 'sentence')}; {treatment}")
    if counts["flags"]:
        treatment = f"; {_FLAGGED[manifest['settings']['flagged']]}" if counts["flagged"] else ""
        add("Flagged", f"{_listed(counts['flags'])}{treatment}; listed in {output.beside(FLAGGED)}")
    if skipped:
        add("Skipped", f"{_count(len(skipped), 'record')}; listed in {output.beside(SKIPPED)}")
        lines += [f"    {entry['error']}" for entry in skipped[:SHOWN]]
    if manifest["models"]:
        add("Ran with", ", ".join(models))
    if output.report:
        add("Report", str(output.report.path))
    return "\n".join(lines)


def _absent(settings: dict[str, Any], labels: Collection[str]) -> list[str]:
    """Those of `keep` that are not among the output's labels, even when renamed."""
    kept = settings.get("keep", ())
    return [label for label in kept if settings["rename"].get(label, label) not in labels]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
