"""From files to a saved pipeline."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from spacy.language import Language

from .. import __version__, languages
from ..corpus.outputs import WORKSPACE
from ..corpus.workspace import FORMAT_VERSION, Workspace
from ..errors import CodecError
from ..files.writing import digest, followed, replacing
from ..models.commits import at_commits
from ..models.loading import revision
from ..projection.record import ENTS
from ..segment.tokens import new_blank
from ..tagger.recipe import Training, evaluate, new_network, stages_for
from .material import Sources
from .provenance import description, sources_of

PIPE = "ner"


def train(
    sources: Sources,
    output: Path,
    *,
    encoder: str,
    device: str = "auto",
    seed: int = 0,
    effort: float = 1,
    restart: bool = False,
) -> dict[str, Any]:
    """Returns the pipeline's meta."""
    output, files = followed(output), sources.roles()
    if output.is_file():
        raise CodecError(f"{output} is a file. The last argument is the folder for the tagger.")
    nlp = new_blank(sources.lang, by_character=True)
    space = Workspace(output.with_name(f"{output.name}.{WORKSPACE}"))
    with replacing(output, "tagger", *files, Path(encoder)) as draft, space.locked():
        material, test = sources.read()
        if restart:
            space.clear()
        with at_commits(space.commits()):
            network = new_network(material, encoder, device, seed)
            pinned = revision(encoder)
        chosen = {"lang": sources.lang, "labels": sorted(sources.labels or ()), "seed": seed}
        chosen |= {"effort": effort}
        reading = {key: str(value) for key, value in asdict(sources.options).items()}
        space.begin(
            {
                "format_version": FORMAT_VERSION,
                "settings": chosen | reading,
                "checksums": {f"{role} {x.name}": digest(x) for x, role in files.items()},
                "models": {"encoder": encoder, "encoder_revision": pinned},
            }
        )
        try:
            Training(
                network, stages_for(material), material.dev, seed, effort, space.checkpoint
            ).run()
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
            "description": description(languages.name(sources.lang), scores, role),
            "sources": sources_of(files, encoder, pinned),
            "performance": {f"{kind}_{key}": value for key, value in scores.items()},
            "spacy_codec": {"version": __version__, **chosen, "records": counts},
        }
        network.save(draft / PIPE)
        _save(nlp, draft)
    with space.locked():
        space.clear()
    return nlp.meta


def _save(nlp: Language, folder: Path) -> None:
    """Around the weights, which are in place."""
    component: Any = nlp.add_pipe("codec_tagger", PIPE)
    component.use(folder / PIPE)
    nlp.to_disk(folder)
