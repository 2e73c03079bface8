"""Making the two kinds of export from a trained network: the network itself, or a student."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..models.loading import quiet
from . import vocabulary
from .compression import LEVELS, PackedEmbedding, to_int8, to_onnx
from .distillation import distil, student_schema
from .examples import Example
from .network import Network
from .runtime import Files, stored
from .student import ProjectedEmbedding, Shape, Student
from .windows import Subwords, Window, collate, collate_words

FULL_SUBWORDS, SMALL_SUBWORDS = 130_000, 80_000  # The most that each kind keeps.
FULL_TABLE_BYTES = 55e6
NORMALISED_BOUND = 8.0  # In standard deviations. A fixed scale is faster than one for each row.


def export_full(network: Network, langs: Sequence[str], texts: Sequence[Example]) -> Files:
    """Return the files of the network in int8. The network cannot be used afterwards."""
    subwords, embeddings = _vocabulary(network, langs, texts, FULL_SUBWORDS)
    fitting = (n for n in LEVELS if embeddings.numel() / n <= FULL_TABLE_BYTES)
    network.model.set_input_embeddings(PackedEmbedding(embeddings, next(fitting, max(LEVELS))))
    with quiet():
        network.model.set_attn_implementation("eager")
    to_int8(network.model.base_model)
    probes = (collate(own, 0, subwords.second_type) for own in _probes(subwords))
    return stored(to_onnx(network, *probes), network.schema, subwords)


def export_small(
    network: Network,
    langs: Sequence[str],
    taught: Sequence[Example],
    shape: Shape,
    effort: float = 1,
    seed: int = 0,
) -> Files:
    """Return the files of a student, trained on the network's predictions in `taught`."""
    subwords, embeddings = _vocabulary(network, langs, taught, SMALL_SUBWORDS)
    torch.manual_seed(seed)
    embedding = ProjectedEmbedding(embeddings, vocabulary.pieces_of(subwords), shape.width)
    student = Student(embedding, schema := student_schema(network.schema), shape)
    distil(student, schema, subwords, taught, effort, seed)
    student.embedding = PackedEmbedding(embedding.table(), per_byte=2)
    for reads_normalised in (student.convolutions, student.heads):
        to_int8(reads_normalised, NORMALISED_BOUND)
    to_int8(student)
    return stored(to_onnx(student, *map(collate_words, _probes(subwords))), schema, subwords)


def _vocabulary(
    network: Network, langs: Sequence[str], texts: Sequence[Example], most: int
) -> tuple[Subwords, Tensor]:
    """Return the part of a network's vocabulary that these languages need, with its embeddings."""
    embeddings = network.model.get_input_embeddings().weight.data
    common = vocabulary.common_subwords(network.subwords, texts)
    ids = vocabulary.choose_subwords(network.subwords, embeddings, langs, common, most)
    return vocabulary.trimmed(network.subwords, ids), embeddings[ids]


def _probes(subwords: Subwords) -> list[list[Window]]:
    """Return two batches of windows with related spans. All the sizes differ between the two."""
    batches = []
    for rows, words in (2, 6), (3, 11):
        window = next(subwords.windows(subwords.of("abcdefghijk"[:words]), subwords.limit, 0))
        batches.append([window._replace(spans=[(1, 2, 0), (3, 5, 0)], pairs=[(0, 1)])] * rows)
    return batches
