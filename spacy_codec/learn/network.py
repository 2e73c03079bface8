"""An encoder with a head for each task. The first layer of tags is transformers' own classifier."""

import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from .. import migrations
from ..errors import CodecError
from ..models.batches import TokenBudget, map_batches
from ..models.checkpoint import Checkpoint
from ..models.encoder import on_device
from ..models.hardware import (
    choose_device,
    choose_precision,
    has_bfloat16,
    limit_kernel_cache,
    within_memory,
)
from ..models.loading import encoder_tokenizer, pretrained, quiet
from ..models.quantization import Quantizer
from . import runtime
from . import schema as schemas
from .predictor import Predictor
from .schema import Schema
from .vocabulary import Profile
from .windows import Arrays, Subwords, Window, collate, uncollate

HEADS, GAZETTEER = "heads.safetensors", "gazetteer.json"  # Beside transformers' own files.
PROFILE = "profile.json"
FROZEN = 1 / 3  # The share of the encoder's layers that is not trained, beside its embeddings.
BASE_RATE, BASE_WIDTH = 1e-4, 768  # The learning rate of an encoder as wide as BERT-base.
PAIR_WIDTH = 512  # Of the hidden layer that scores a pair of spans.
UNLIKELY = -4.0  # The initial bias of relations, and of a label that is added to a trained head.
# Dropout takes a sixth of a CPU's time, and so short a training does not need it.
_DROPOUTS = ("attention_probs_dropout_prob", "hidden_dropout_prob")


class Network(nn.Module):
    """A transformers encoder, with the weights of the heads that its `schema` lists.

    Its float32 weights stay in their file, mapped into memory, until they are trained.

    name: A pretrained encoder, or the folder of a network that was saved.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        config = pretrained(transformers.AutoConfig, name, "encoder")
        self.name, self.tokenizer = name, encoder_tokenizer(name, config)
        self.device = torch.device("cpu")
        folder = Path(name)
        is_saved = (folder / schemas.FILE).is_file()
        self.schema = Schema()
        if is_saved:
            saved = json.loads((folder / schemas.FILE).read_bytes())
            self.schema = Schema.from_dict(migrations.tagger_schema(saved))
        settings = {key: 0.0 for key in _DROPOUTS if hasattr(config, key)}
        if not is_saved:
            settings |= {"num_labels": 1, "ignore_mismatched_sizes": True}
        kind = transformers.AutoModelForTokenClassification
        self.model = pretrained(kind, name, "encoder", dtype="float32", **settings)
        self._attention = self.model.config._attn_implementation
        self.heads = _new_heads(self.schema, config.hidden_size)
        self.gazetteer = None
        if is_saved:
            self.heads.load_state_dict(migrations.tagger_heads(load_file(folder / HEADS)))
        if is_saved and (folder / GAZETTEER).is_file():
            self.gazetteer = migrations.Gazetteer(json.loads((folder / GAZETTEER).read_bytes()))
        # What its languages' subwords are like, by which an export chooses its vocabulary.
        has_profile = is_saved and (folder / PROFILE).is_file()
        self.profile: Profile = json.loads((folder / PROFILE).read_bytes()) if has_profile else {}
        self._set_schema(self.schema)
        self.eval()

    def _set_schema(self, schema: Schema) -> None:
        self.schema = schema
        tags = schema.spans.layers[0].tags if schema.spans.layers else ["O"]
        self.model.num_labels = len(tags)
        self.model.config.id2label = dict(enumerate(tags))
        self.model.config.label2id = {tag: number for number, tag in enumerate(tags)}
        own = deepcopy(self.tokenizer.backend_tokenizer)
        self.subwords = Subwords(own, self.tokenizer.model_max_length, schema.lowercase)

    def extend(self, schema: Schema) -> None:
        """Take on a schema that extends its own. The labels that it knew keep their weights."""
        heads = _new_heads(schema, self.model.config.hidden_size)
        for name, head in self.heads.items():
            _copy_rows(head, heads[name])
        if layers := schema.spans.layers:
            classifier = nn.Linear(self.model.classifier.in_features, len(layers[0].tags))
            if self.schema.spans.layers:
                _copy_rows(self.model.classifier, classifier)
            self.model.classifier = classifier.to(self.device)
        self.heads = heads.to(self.device)
        self._set_schema(schema)

    def prepare_for_training(self, device: str) -> None:
        """Move to the device, and choose the weights to train."""
        self.device, self.gazetteer = choose_device(device), None
        limit_kernel_cache(64)  # Enough for one step, forwards and backwards.
        freeze(self.model)
        for weight in self.trainable().values():
            # Copy it out of the mapped file, whose memory a predictor's `Checkpoint` may release.
            weight.data = weight.data.clone()
        if self.device.type == "cpu":  # There, the fused kernel's backward pass is slow.
            with quiet():
                self.model.set_attn_implementation("eager")
        with within_memory(self.name, self.device):
            self.to(self.device)

    @property
    def learning_rate(self) -> float:
        """The encoder's peak learning rate. A narrower encoder needs a higher one."""
        return BASE_RATE * BASE_WIDTH / self.model.config.hidden_size

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        spans: Tensor,
        pairs: Tensor,
    ) -> dict[str, Tensor]:
        """Return the logits of each task that it has. `windows.collate` makes the inputs.

        tags: [windows, subwords, tags]. classes: [windows, classes].
        answers: [windows, subwords, 2], for start and end. relations: [pairs, 2 * labels].
        """
        types = {"token_type_ids": token_type_ids} if self.subwords.second_type else {}
        output = self.model(input_ids, attention_mask, output_hidden_states=True, **types)
        states, heads, logits = output.hidden_states[-1], self.heads, {}
        if self.schema.spans.layers:
            deeper = (head(states) for name, head in heads.items() if name.startswith("tags"))
            logits["tags"] = torch.cat([output.logits, *deeper], -1)
        if "classes" in heads:
            mask = attention_mask[..., None].to(states.dtype)
            mean = (states * mask).sum(1) / mask.sum(1)
            logits["classes"] = heads["classes"](torch.cat([states[:, 0], mean], -1))
        if "answers" in heads:
            logits["answers"] = heads["answers"](states)
        if "relations" in heads:
            logits["relations"] = self._relation_logits(states.flatten(0, 1).float(), spans, pairs)
        return {task: own.float() for task, own in logits.items()}

    def _relation_logits(self, states: Tensor, spans: Tensor, pairs: Tensor) -> Tensor:
        """Return [pairs, 2 * labels]: each pair's logits in one direction, and then the other.

        A span's vector is made from its opening marker's state, the mean of its subwords' states,
        and its label.
        """
        opens, closes, types = spans.unbind(1)
        sums = states.cumsum(0)
        means = (sums[closes] - sums[opens]) / (closes - opens)[:, None]
        vectors = self.heads["span_states"](torch.cat([states[opens], means], -1))
        as_head, as_child = (vectors + self.heads["span_labels"](types)).chunk(2, -1)
        first, second = pairs.unbind(1)
        hidden = as_head[first] + as_child[second], as_head[second] + as_child[first]
        return torch.cat([self.heads["relations"](functional.gelu(own)) for own in hidden], -1)

    def run(self, windows: Sequence[Window], bfloat16: bool = False) -> dict[str, Tensor]:
        """Return each task's logits for one batch of windows."""
        arrays = collate(windows, self.tokenizer.pad_token_id or 0, self.subwords.second_type)
        inputs = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
        with torch.autocast(
            self.device.type, torch.bfloat16, bfloat16 and has_bfloat16(self.device)
        ):
            return self(**inputs)

    def predictor(self, device: str | None = None, precision: str = "auto") -> Predictor:
        """Return a fast copy for prediction, which must be made again after any training."""
        # As the memo of `deepcopy`, this makes the copy share the weights and the tokenizers.
        shared: dict[int, Any] = {
            id(weight): nn.Parameter(weight.data, False) for weight in self.parameters()
        }
        shared |= {id(part): part for part in (self.tokenizer, self.subwords, self.gazetteer)}
        copy = deepcopy(self, shared).eval()
        with quiet():  # As when it is loaded, so that a score in training is the saved model's.
            copy.model.set_attn_implementation(self._attention)
        copy.device = choose_device(device) if device else self.device
        with within_memory(self.name, copy.device):
            checkpoint = Checkpoint(copy.model)
            on_device(Quantizer(checkpoint, copy.device, choose_precision(precision, copy.device)))
            copy.to(copy.device)
        budget = TokenBudget(copy.device, 4 * 24 * self.model.config.hidden_size, 1024)

        @torch.no_grad()
        def run_batch(windows: list[Window]) -> list[Arrays]:
            logits = copy.run(windows)
            return uncollate({task: own.cpu().numpy() for task, own in logits.items()}, windows)

        def backend(windows: Sequence[Window]) -> list[Arrays]:
            return map_batches(run_batch, windows, lambda window: len(window.ids), budget)

        return Predictor(self.schema, self.subwords, backend, self.gazetteer)

    def save(self, folder: Path) -> None:
        """Write the network's files. Old ones are replaced whole, as they may be memory-mapped."""
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=folder) as name:
            draft = Path(name)
            with quiet():
                self.model.save_pretrained(draft)
                self.tokenizer.save_pretrained(draft)
            save_file(self.heads.state_dict(), draft / HEADS)
            (draft / schemas.FILE).write_bytes(self.schema.to_bytes())
            (draft / PROFILE).write_text(json.dumps(self.profile))
            if self.gazetteer:
                (draft / GAZETTEER).write_text(json.dumps(self.gazetteer.entries))
            for file in draft.iterdir():  # safetensors writes files that only their owner can read.
                copymode(draft / schemas.FILE, file)
            (folder / GAZETTEER).unlink(missing_ok=True)
            for file in list(draft.iterdir()):
                file.replace(folder / file.name)


def open_network(name: str) -> Network:
    """Open a pretrained encoder, or the network in a pipeline that `train` wrote."""
    saved = (
        sorted(Path(name).glob(f"*/{schemas.FILE}")) if Path(name, "meta.json").is_file() else []
    )
    if saved and saved[0].with_name(runtime.NETWORK).is_file():
        raise CodecError(f"{name} is an export. Name the model that it was exported from.")
    return Network(str(saved[0].parent) if saved else name)


def freeze(model: Any) -> None:
    """Freeze the embeddings, which are most of a multilingual encoder, and the lowest layers."""
    encoder, depth = model.base_model, model.config.num_hidden_layers
    stacks = (x for x in encoder.modules() if isinstance(x, nn.ModuleList) and len(x) == depth)
    stack = next(stacks, None)  # ALBERT has none: it uses one layer throughout.
    encoder.requires_grad_(False)
    (encoder if stack is None else stack[int(FROZEN * depth) :]).requires_grad_(True)
    encoder.get_input_embeddings().requires_grad_(False)


def _new_heads(schema: Schema, width: int) -> nn.ModuleDict:
    deeper = enumerate(schema.spans.layers[1:])
    heads = nn.ModuleDict({f"tags{n}": nn.Linear(width, len(layer.tags)) for n, layer in deeper})
    if schema.classes.labels:
        heads["classes"] = nn.Linear(2 * width, len(schema.classes.labels))
    if schema.answers.is_learned:
        heads["answers"] = nn.Linear(width, 2)
    if schema.relations.labels:
        types = torch.zeros(1 + len(schema.relations.span_labels), 2 * PAIR_WIDTH)
        heads["span_labels"] = nn.Embedding.from_pretrained(types, freeze=False, padding_idx=0)
        heads["span_states"] = nn.Linear(2 * width, 2 * PAIR_WIDTH)
        heads["relations"] = output = nn.Linear(PAIR_WIDTH, len(schema.relations.labels))
        nn.init.constant_(output.bias, UNLIKELY)
    return heads


@torch.no_grad()
def _copy_rows(old: Any, new: Any) -> None:
    """Copy the known labels' weights into a larger head, whose new labels start as unlikely."""
    known = len(old.weight)
    new.weight[:known] = old.weight
    if isinstance(new, nn.Linear):
        new.bias[:known], new.bias[known:] = old.bias, UNLIKELY
