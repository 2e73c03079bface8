"""Whether NLLB fits a GPU, by adding up the tensors that would be put there. It needs no GPU."""

from typing import Any

import torch
import transformers

from spacy_codec.models.checkpoint import Checkpoint
from spacy_codec.models.encoder import on_device
from spacy_codec.models.network import Network
from spacy_codec.models.quantization import Quantizer

from .random_models import labse_config, nllb_config
from .tables import print_table

META = torch.device("meta")  # Its tensors have sizes, and no contents.
RUNTIME = 1.0  # GB allowed for CUDA itself and for cuBLAS. This is assumed, not measured.
CASES = [("600M", 12, 1024, "float16", 6), ("600M", 12, 1024, "float32", 6)]
CASES += [("3.3B", 24, 2048, "float16", 16)]


class Weighing(Quantizer):
    def __init__(self, kind: Any, config: Any, precision: str) -> None:
        with META:
            super().__init__(Checkpoint(kind.from_config(config)), META, precision)
        self.storages: set[torch.UntypedStorage] = set()

    def _copy(self, weights: list[torch.Tensor]) -> torch.Tensor:
        copy = super()._copy(weights)
        self.storages.add(copy.untyped_storage())
        return copy

    def gigabytes(self) -> float:
        return sum(storage.nbytes() for storage in self.storages) / 1e9


def main() -> None:
    rows = []
    for name, layers, width, precision, card in CASES:
        scorer = Weighing(transformers.AutoModelForSeq2SeqLM, nllb_config(layers, width), precision)
        Network(scorer)
        size = getattr(torch, precision).itemsize
        translator = scorer.checkpoint.module.num_parameters() * size / 1e9
        config = labse_config()
        config.num_hidden_layers = 8
        encoder = Weighing(transformers.AutoModel, config, precision)
        on_device(encoder)
        weights = [scorer.gigabytes(), translator, encoder.gigabytes()]
        left = card * 2**30 / 1e9 - RUNTIME - sum(weights)  # Cards are sold by the GiB.
        rows.append([f"NLLB-{name}, {precision}", *weights, card, left])
    print_table(["GB", "Scorer", "CTranslate2", "Encoder", "Card", "Left for batches"], rows)
