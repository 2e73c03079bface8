"""Making the two kinds of export from a trained network: the network itself, or a student."""

import sys
from collections.abc import Sequence

import torch
from torch import Tensor

from ..models.loading import quiet
from . import vocabulary
from .compression import FourBitEmbedding, MixedEmbedding, to_int8, to_onnx
from .distillation import distil, student_schema
from .examples import Example
from .network import Network
from .runtime import Files, stored
from .student import ProjectedEmbedding, Shape, Student
from .windows import Subwords, Window, collate, collate_words

FULL_SUBWORDS, SMALL_SUBWORDS = 120_000, 80_000  # The most that each kind keeps.
PRECISE_SUBWORDS = 30_000  # Those of the full export whose embeddings have eight bits, not four.
NORMALISED_BOUND = 8.0  # In standard deviations. A fixed scale is faster than one for each row.


def export_full(network: Network, langs: Sequence[str], texts: Sequence[Example]) -> Files:
    """Return the files of the network in int8. The network cannot be used afterwards."""
    common, most = record_profile(network, langs, texts), FULL_SUBWORDS
    if not vocabulary.covers(network.profile, langs):
        # Frequency alone would drop many of a smaller language's subwords, and points of F1.
        most = sys.maxsize
    subwords, embeddings, ranks = _vocabulary(network, langs, common, most)
    network.model.set_input_embeddings(MixedEmbedding(embeddings, ranks < PRECISE_SUBWORDS))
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
    common = record_profile(network, langs, taught)
    subwords, embeddings, _ = _vocabulary(network, langs, common, SMALL_SUBWORDS)
    torch.manual_seed(seed)
    embedding = ProjectedEmbedding(embeddings, vocabulary.pieces_of(subwords), shape.width)
    student = Student(embedding, schema := student_schema(network.schema), shape)
    distil(student, schema, subwords, taught, effort, seed)
    student.embedding = FourBitEmbedding(embedding.table())
    for reads_normalised in (student.convolutions, student.heads):
        to_int8(reads_normalised, NORMALISED_BOUND)
    to_int8(student)
    return stored(to_onnx(student, *map(collate_words, _probes(subwords))), schema, subwords)


def record_profile(network: Network, langs: Sequence[str], texts: Sequence[Example]) -> list[int]:
    """Add what the texts show of their languages to the network. Returns their common subwords."""
    common = vocabulary.common_subwords(network.subwords, texts)
    network.profile |= vocabulary.language_profile(network.subwords, _table(network), langs, common)
    return common


def _vocabulary(
    network: Network, langs: Sequence[str], common: Sequence[int], most: int
) -> tuple[Subwords, Tensor, Tensor]:
    """Return the part of a network's vocabulary that these languages need.

    RETURNS: Its tokenizer, its embeddings, and each subword's rank by usefulness.
    """
    subwords, table = network.subwords, _table(network)
    ids = vocabulary.choose_subwords(subwords, table, langs, common, network.profile, most)
    ordered, ranks = torch.from_numpy(ids).sort()
    return vocabulary.trimmed(subwords, ids), table[ordered], ranks


def _table(network: Network) -> Tensor:
    return network.model.get_input_embeddings().weight.data.cpu()


def _probes(subwords: Subwords) -> list[list[Window]]:
    """Return two batches of windows with related spans. All the sizes differ between the two."""
    batches = []
    for rows, words in (2, 6), (3, 11):
        window = next(subwords.windows(subwords.of("abcdefghijk"[:words]), subwords.limit, 0))
        batches.append([window._replace(spans=[(1, 2, 0), (3, 5, 0)], pairs=[(0, 1)])] * rows)
    return batches
