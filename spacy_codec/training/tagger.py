"""From files to a saved pipeline."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any, cast

import torch
from spacy.language import Language
from spacy.tokens import Doc

from .. import __version__, evaluation
from ..errors import CodecError, log
from ..files.writing import (
    digest,
    is_unedited_output,
    refuse_overwriting,
    replacing,
    resolve_output,
)
from ..learn.calibration import calibrated
from ..learn.exporting import record_profile
from ..learn.network import Network, open_network
from ..learn.recipe import TrainingData, source_stage, stages_for
from ..learn.training import Training
from ..models.commits import at_commits
from ..models.loading import revision
from ..pipeline.tagger import TrainedTagger
from ..runner.journal import Journal
from ..runner.manifest import Manifest, read_json
from ..runner.outputs import PARTIAL
from ..settings import LABSE
from ..text.tokens import blank_for_tagging
from . import provenance
from .data import DataFile, DataReader
from .labelling import given_groups, predictions

PIPE = "ner"  # The component's name in the pipeline, whichever tasks it learns.
KIND = "tagger"  # What the output is called in messages and in the record of written files.


def train(
    reader: DataReader,
    langs: Sequence[str],
    output: Path,
    *,
    encoder: str | None = None,
    device: str = "auto",
    seed: int = 0,
    effort: float = 1,
    restart: bool = False,
) -> dict[str, Any]:
    """Train a pipeline for these languages, write it to `output`, and return its meta."""
    output, encoder = resolve_output(output), encoder or LABSE
    if output.is_file():
        raise CodecError(f"{output} is a file. The last argument is the folder for the tagger.")
    nlp, journal = blank_for_tagging(langs), Journal(output.with_name(f"{output.name}.{PARTIAL}"))
    refuse_overwriting([*(file.path for file in reader.files), Path(encoder)], [output])
    checksums = {file: digest(file.path) for file in reader.files}
    settings: dict[str, Any] = {"lang": ",".join(langs), "labels": sorted(reader.labels or ())}
    settings |= {"seed": seed, "effort": effort}
    plan = _plan(settings, reader, checksums, is_multilingual=len(langs) > 1)
    earlier = read_json(output / "meta.json")
    is_same = earlier.get("spacy_codec", {}).get("fingerprint") == _fingerprint(plan, encoder)
    if is_same and not restart and is_unedited_output(output, KIND):
        log(f"{output} is up to date. Add --restart to train it again.")
        return earlier
    data, tests = reader.read()
    with replacing(output, KIND) as draft, journal.locked():
        if restart:
            journal.clear()
        torch.manual_seed(seed)
        with at_commits(journal.commits()):
            network = open_network(encoder)
            pinned, fingerprint = revision(encoder), _fingerprint(plan, encoder)
        journal.begin(replace(plan, models={"encoder": encoder, "encoder_revision": pinned}))
        try:
            curve = fit(network, data, device, seed, effort, journal.checkpoint)
        except KeyboardInterrupt as error:
            error.add_note("The same command, without --restart, resumes the training.")
            raise
        record_profile(network, langs, [*data.corpus, *data.text, *data.gold])
        component = cast(TrainedTagger, nlp.add_pipe("codec_tagger", PIPE))
        component.use(network)
        component.predictor = network.predictor()  # On the device that trained it.
        with nlp.memory_zone():  # Or the pipeline would be saved with the files' words.
            scores = {file: scores_on(nlp, docs, reader.labels) for file, docs in tests.items()}
        records = {name: len(examples) for name, examples in vars(data).items()}
        records["test"] = sum(len(docs) for file, docs in tests.items() if file.role == "test")
        facts = {"version": __version__, **settings, "tasks": network.schema.tasks}
        facts |= {"records": records, "curve": curve, "fingerprint": fingerprint}
        nlp.meta |= provenance.describe(langs, network.schema, scores, checksums, facts)
        nlp.meta["sources"] = provenance.sources_of(checksums, reader.models, encoder, pinned)
        nlp.to_disk(draft)
        _keep_unless_outdone(output, earlier, nlp.meta)
    with journal.locked():
        journal.clear()
    return nlp.meta


def fit(
    network: Network,
    data: TrainingData,
    device: str = "auto",
    seed: int = 0,
    effort: float = 1,
    checkpoint: Path | None = None,
) -> list[tuple[str, int, float]]:
    """Train the network on all the data, calibrate it, and return its learning curve."""
    known = network.schema.label_set
    network.extend(network.schema.extended(data.labelled))
    network.prepare_for_training(device)
    data, held_out = (data, data.dev) if data.dev else data.holding_out()
    stages = stages_for(data, network, known)
    name = "--dev" if data.dev else "held-out records" if held_out else "the corpus itself"
    watched = held_out or data.corpus[:300]
    training = Training(network, stages, watched, name, bool(data.dev), seed, effort, checkpoint)
    training.second_model = source_stage(data, network, known)
    training.run()
    if held_out:
        network.extend(calibrated(network.predictor(), held_out))
    return training.progress.curve


def _plan(
    settings: dict[str, Any],
    reader: DataReader,
    checksums: Mapping[DataFile, str],
    is_multilingual: bool,
) -> Manifest:
    """Return all that decides the result, except the encoder. A resumed training must match it."""
    options = {key: str(value) for key, value in asdict(reader.options).items()}
    names = (f"{x.role} {n} {x.lang if is_multilingual else ''}" for n, x in enumerate(checksums))
    named = dict(zip(map(str.strip, names), checksums.values(), strict=True))
    return Manifest(settings=settings | options, checksums=named)


def _fingerprint(plan: Manifest, encoder: str) -> str:
    return hashlib.sha256(ascii((plan.digest(), revision(encoder))).encode()).hexdigest()


def scores_on(nlp: Language, gold: Sequence[Doc], labels: Collection[str] | None) -> dict[str, Any]:
    """Score the pipeline as `evaluate` does, on the span labels that it has learned."""
    learned = cast(TrainedTagger, nlp.get_pipe(PIPE)).schema.tasks.get("spans")
    given = {group for doc in gold for group in given_groups(nlp, doc)}
    found = predictions(nlp, gold)
    return evaluation.evaluate(found, gold, given=given, labels=labels or learned, samples=0)


def _keep_unless_outdone(output: Path, earlier: dict[str, Any], meta: dict[str, Any]) -> None:
    """Move an earlier model aside, unless the new one is as good on the same test files."""
    if not earlier:
        return
    old, new = provenance.scores_by_checksum(earlier), provenance.scores_by_checksum(meta)
    verdict = provenance.listed_scores(earlier) or "It had not been scored."
    if old and all(new.get(key, -1) >= score for key, score in old.items()):
        log(f"The earlier model in {output} is replaced, as it was no better. {verdict}")
        return
    names = (output.with_name(f"{output.name}.earlier-{number}") for number in count(1))
    copy = output.rename(next(name for name in names if not name.exists()))
    log(f"The earlier model is kept as {copy}, until you delete it. {verdict}")
