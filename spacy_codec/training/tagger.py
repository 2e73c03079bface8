"""From files to a saved pipeline."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from spacy.language import Language

from .. import __version__, languages
from ..corpus.outputs import WORKSPACE
from ..corpus.workspace import FORMAT_VERSION, Workspace, read_json
from ..errors import CodecError, say
from ..files.writing import digest, followed, is_ours, refuse_overwriting, replacing
from ..models.commits import at_commits
from ..models.loading import revision
from ..pipeline.tagger import TrainedTagger
from ..projection.record import ENTS
from ..segment.tokens import new_blank
from ..settings import LABSE
from ..tagger.recipe import Training, evaluate, gazetteer_of, new_network, stages_for
from .material import Sources
from .provenance import description, sources_of

PIPE, KIND = "ner", "tagger"


def train(
    sources: Sources,
    output: Path,
    *,
    encoder: str | None = None,
    device: str = "auto",
    seed: int = 0,
    effort: float = 1,
    restart: bool = False,
) -> dict[str, Any]:
    """Returns the pipeline's meta."""
    output, files, encoder = followed(output), sources.roles(), encoder or LABSE
    if output.is_file():
        raise CodecError(f"{output} is a file. The last argument is the folder for the tagger.")
    nlp = new_blank(sources.lang, by_character=True)
    space = Workspace(output.with_name(f"{output.name}.{WORKSPACE}"))
    refuse_overwriting([*files, Path(encoder)], [output])
    if absent := next((path for path in files if not path.exists()), None):
        raise CodecError(f"{absent}: There is no such file. Check the path.")
    chosen: dict[str, Any] = {"lang": sources.lang, "labels": sorted(sources.labels or ())}
    chosen |= {"seed": seed, "effort": effort}
    plan = {
        "format_version": FORMAT_VERSION,
        "settings": chosen | {key: str(value) for key, value in asdict(sources.options).items()},
        "checksums": {f"{role} {n}": digest(x) for n, (x, role) in enumerate(files.items())},
    }
    earlier = read_json(output / "meta.json")
    is_same = earlier.get("spacy_codec", {}).get("fingerprint") == _fingerprint(plan, encoder)
    if is_same and not restart and is_ours(output, KIND):
        say(f"{output} is up to date. Add --restart to train it again.")
        return earlier
    material, test = sources.read()
    with replacing(output, KIND) as draft, space.locked():
        if restart:
            space.clear()
        with at_commits(space.commits()):
            network = new_network(material, encoder, device, seed)
            pinned, fingerprint = revision(encoder), _fingerprint(plan, encoder)
        space.begin(plan | {"models": {"encoder": encoder, "encoder_revision": pinned}})
        try:
            Training(
                network, stages_for(material), material.dev, seed, effort, space.checkpoint
            ).run()
            if material.text:
                network.gazetteer = gazetteer_of(network, material.text)
        except KeyboardInterrupt as error:
            error.add_note("The same command, without --restart, resumes the training.")
            raise
        role, held = (
            ("test", test) if test else ("dev", material.dev) if material.dev else (None, ())
        )
        scores = evaluate(network, held) if held else {}
        kind = ENTS if {layer.group for layer in network.layers} == {ENTS} else "spans"
        counts = {name: len(each) for name, each in vars(material).items()} | {"test": len(test)}
        nlp.meta |= {
            "name": "tagger",
            "version": "1.0.0",
            "description": description(languages.specific_name(sources.lang), scores, role),
            "sources": sources_of(files, encoder, pinned),
            "performance": {f"{kind}_{key}": value for key, value in scores.items()},
            "spacy_codec": {
                "version": __version__,
                **chosen,
                "records": counts,
                "fingerprint": fingerprint,
            },
        }
        network.save(draft / PIPE)
        _save(nlp, draft)
    with space.locked():
        space.clear()
    return nlp.meta


def _fingerprint(plan: dict[str, Any], encoder: str) -> str:
    return hashlib.sha256(ascii((plan, __version__, revision(encoder))).encode()).hexdigest()


def _save(nlp: Language, folder: Path) -> None:
    """Around the weights, which are in place."""
    component = cast(TrainedTagger, nlp.add_pipe("codec_tagger", PIPE))
    component.use(folder / PIPE)
    nlp.to_disk(folder)
