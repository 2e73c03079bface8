"""An encoder with a head for each layer of tags. The first layer's is transformers' own."""

import json
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ..errors import CodecError
from ..models.batches import Budget, map_batches
from ..models.checkpoint import Checkpoint
from ..models.encoder import on_device
from ..models.hardware import choose_device, choose_precision, has_bfloat16, within_memory
from ..models.loading import pretrained, quiet
from ..models.matrices import Copier
from .examples import Mark
from .gazetteer import Gazetteer
from .layers import TagLayer, load_layers, save_layers
from .windows import Window, collate, windows_of

HEADS, GAZETTEER = "heads.safetensors", "gazetteer.json"  # Beside transformers' own files.


class Tagged(NamedTuple):
    marks: list[Mark]
    scores: list[np.ndarray]  # For each layer, the log-probabilities: [words, tags].

    @property
    def outside(self) -> np.ndarray:
        """The probability that each word is in no span."""
        return np.exp(sum(layer[:, 0] for layer in self.scores))


class TagNetwork(nn.Module):
    def __init__(self, name: str, layers: Sequence[TagLayer], device: str, **settings: Any) -> None:
        """Those of the `settings` that the encoder's config has replace its own."""
        super().__init__()
        self.name, self.layers, self.device = name, list(layers), choose_device(device)
        self.gazetteer = Gazetteer()
        self.halves = has_bfloat16(self.device)  # Whether products are in bfloat16.
        own = pretrained(transformers.AutoConfig, name, "encoder")
        options = {"split_special_tokens": True, "add_prefix_space": True}
        self.tokenizer = pretrained(transformers.AutoTokenizer, name, "encoder", **options)
        if own.is_encoder_decoder or not self.tokenizer.is_fast:
            raise CodecError(f"{name} is not a BERT-like encoder. Name one with --encoder.")
        positions = getattr(own, "max_position_embeddings", 512)
        self.tokenizer.model_max_length = min(self.tokenizer.model_max_length, positions)
        tags = dict(enumerate(layers[0].tags))
        self.model = pretrained(
            transformers.AutoModelForTokenClassification,
            name,
            "encoder",
            dtype="float32",
            id2label=tags,
            label2id={tag: number for number, tag in tags.items()},
            ignore_mismatched_sizes=True,
            **{key: value for key, value in settings.items() if hasattr(own, key)},
        )
        self.heads = nn.ModuleList(nn.Linear(own.hidden_size, len(x.tags)) for x in layers[1:])
        with within_memory(name, self.device):
            self.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path, device: str, precision: str) -> "TagNetwork":
        """For tagging only."""
        network = cls(str(folder), load_layers(folder), "cpu")
        network.heads.load_state_dict(load_file(folder / HEADS))
        network.gazetteer = Gazetteer(json.loads((folder / GAZETTEER).read_bytes()))
        return network._packed(choose_device(device), precision)

    def snapshot(self) -> "TagNetwork":
        """A copy for tagging only, which is as fast as a loaded one, and agrees with it."""
        shared = (self.tokenizer, self.model.get_input_embeddings().weight)
        return deepcopy(self, {id(each): each for each in shared})._packed(self.device, "auto")

    def _packed(self, device: torch.device, precision: str) -> "TagNetwork":
        self.device, self.halves = device, False
        with within_memory(self.name, device):
            on_device(Copier(Checkpoint(self.model), device, choose_precision(precision, device)))
            return self.to(device).eval()

    def save(self, folder: Path) -> None:
        with quiet():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
        save_file(self.heads.state_dict(), folder / HEADS)
        (folder / GAZETTEER).write_text(json.dumps(self.gazetteer.entries))
        save_layers(self.layers, folder)

    def forward(self, windows: Sequence[Window]) -> list[Tensor]:
        """For each layer, [words, tags]: the mean log-probability of what the subwords would get.

        Every subword is tagged, as `transformers.pipeline` expects: a word's later ones go on as I.
        """
        batch = collate(windows, self.tokenizer.pad_token_id or 0, self.device)
        with torch.autocast(self.device.type, torch.bfloat16, self.halves):
            output = self.model(**batch.inputs, output_hidden_states=bool(self.heads))
            logits = [output.logits, *(head(output.hidden_states[-1]) for head in self.heads)]
        words = sum(len(window.edges) - 1 for window in windows)
        scores = []
        for each in logits:
            subwords = each.flatten(0, 1)[batch.places].float().log_softmax(1)
            tags = torch.arange(subwords.shape[1], device=self.device)
            subwords = subwords.where(batch.is_first[:, None], subwords[:, tags + tags % 2])
            owners = batch.owners[:, None].expand_as(subwords)
            empty = subwords.new_zeros(words, len(tags))
            scores.append(empty.scatter_reduce(0, owners, subwords, "mean", include_self=False))
        return scores

    @cached_property
    def _budget(self) -> Budget:
        return Budget(self.device, 4 * 24 * self.model.config.hidden_size, 1024)

    @torch.no_grad()
    def tag(self, texts: Sequence[Sequence[str]]) -> list[Tagged]:
        self.eval()
        windows = list(windows_of(texts, self.tokenizer))
        found = map_batches(self._scores, windows, lambda x: len(x.ids), self._budget)
        scores = [[np.empty((len(x), len(y.tags)), "float32") for y in self.layers] for x in texts]
        for window, parts in zip(windows, found, strict=True):
            for whole, part in zip(scores[window.text], parts, strict=True):
                whole[window.words] = part
        return list(map(self.decode, texts, scores))

    def decode(self, words: Sequence[str], scores: Sequence[np.ndarray]) -> Tagged:
        mended = [self.gazetteer.mend(words, scores[0]), *scores[1:]]
        return Tagged([*chain(*map(TagLayer.decode, self.layers, mended))], mended)

    def _scores(self, windows: list[Window]) -> list[tuple[np.ndarray, ...]]:
        cuts = np.cumsum([len(window.edges) - 1 for window in windows[:-1]], dtype=int)
        layers = (np.split(x.log_softmax(1).cpu().numpy(), cuts) for x in self(windows))
        return list(zip(*layers, strict=True))
