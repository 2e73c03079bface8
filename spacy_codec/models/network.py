"""An encoder-decoder's forward pass, written out over its transformers weights.

transformers ignores position ids, computes on padding, and returns every logit. The search needs
tree-shaped inputs and only a few logits, so the layers are spelled out here. Hidden states are
packed as [tokens, width], and are padded only for attention.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .quantization import Function, Quantizer

VOCABULARY_CHUNK = 16384  # The number of output tokens whose logits are computed at a time.
Attend = Callable[[int, Tensor], Tensor]  # From a layer's number and projections to its attention.


@dataclass
class Layer:
    """A transformer layer: self-attention, cross-attention in a decoder, and feed-forward."""

    norms: list[Function]  # One for each sublayer.
    qkv: Function
    out: Function
    feed_forward: Function
    cross: tuple[Function, Function, Function] | None  # Queries; keys and values; output.


@dataclass
class Stack:
    """An encoder or a decoder. The caller supplies the attention, and so decides the masking."""

    embed: Callable[[Tensor, Tensor], Tensor]  # Token ids and positions, to hidden states.
    layers: list[Layer]
    final: Function
    heads: int
    scale: float | None = None  # Of attention logits; None is the usual one.
    bias: Callable[[int, int], Tensor] | None = None  # T5's [1, heads, queries, keys].
    norm_first: bool = True

    def run(self, hidden: Tensor, attend: Attend, attend_source: Attend | None = None) -> Tensor:
        for number, layer in enumerate(self.layers):
            steps: list[Function] = [_chain(layer.qkv, partial(attend, number), layer.out)]
            if layer.cross and attend_source:
                query, _, out = layer.cross
                steps.append(_chain(query, partial(attend_source, number), out))
            for step, norm in zip([*steps, layer.feed_forward], layer.norms, strict=True):
                if self.norm_first:
                    hidden = hidden + step(norm(hidden))
                else:
                    hidden = norm(hidden + step(hidden))
        return self.final(hidden)


class Network:
    """Both stacks and the output layer of a model, on the quantizer's device."""

    def __init__(self, quantizer: Quantizer) -> None:
        module, self.device, self.precision = (
            quantizer.checkpoint.module,
            quantizer.device,
            quantizer.precision,
        )
        build = _t5_stack if module.config.model_type == "t5" else _bart_stack
        self.encoder = build(module.get_encoder(), quantizer)
        self.decoder = build(module.get_decoder(), quantizer)
        self._head = quantizer.head(module.lm_head.weight, VOCABULARY_CHUNK)
        self._rows = quantizer.table(module.lm_head.weight)
        bias = getattr(module, "final_logits_bias", None)
        self._bias = None if bias is None else quantizer.in_float32(bias[0])
        shrink = getattr(module.config, "scale_decoder_outputs", False)
        self._scale = module.config.d_model**-0.5 if shrink else 1.0

    def logits(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """Return the float32 logit of one given token for each hidden state."""
        logits = torch.linalg.vecdot(hidden, self._rows(tokens)) * self._scale
        return logits if self._bias is None else logits + self._bias[tokens]

    def all_logits(self, hidden: Tensor) -> Tensor:
        """Return the logits of every token, [rows, vocabulary], in the network's precision."""
        return torch.cat(list(self._logits_in_parts(hidden)), 1)

    def normalisers(self, hidden: Tensor) -> Tensor:
        """Return each row's log-sum-exp over the vocabulary, computed in chunks to save memory."""
        on_cpu, rest_logits, best_tokens = self.device.type == "cpu", [], []
        for rows in hidden.split(256 if on_cpu else 2048):
            parts: list[tuple[Tensor, ...]] = []
            for logits in self._logits_in_parts(rows):
                # On the CPU, numpy's argmax is many times as fast as torch's.
                best = torch.from_numpy(logits.numpy().argmax(1)) if on_cpu else logits.argmax(1)
                top = logits.gather(1, best[:, None])
                total = logits.sub_(top).exp_().sum(1)
                parts.append((best + VOCABULARY_CHUNK * len(parts), top[:, 0], total))
            tokens, tops, totals = map(torch.stack, zip(*parts, strict=True))
            top, part = tops.max(0)
            rest = (totals * (tops - top).exp()).sum(
                0
            ) - 1  # All but the top token, relative to it.
            rest_logits.append(rest.clamp_(min=0).log_() + top)
            best_tokens.append(tokens.gather(0, part[None])[0])
        # The top token holds most of the sum, so its logit is taken in full precision.
        return torch.logaddexp(torch.cat(rest_logits), self.logits(hidden, torch.cat(best_tokens)))

    def _logits_in_parts(self, hidden: Tensor) -> Iterator[Tensor]:
        hidden = hidden * self._scale
        for number, part in enumerate(self._head):
            logits, tokens = (
                part(hidden).float(),
                slice(number * VOCABULARY_CHUNK, (number + 1) * VOCABULARY_CHUNK),
            )
            yield logits if self._bias is None else logits.add_(self._bias[tokens])


def _t5_stack(stack: Any, quantizer: Quantizer) -> Stack:
    def rms(norm: Any) -> Function:
        weight = quantizer.in_float32(norm.weight)
        return lambda x: functional.rms_norm(x, x.shape[-1:], weight, norm.variance_epsilon)

    def feed_forward(dense: Any) -> Function:
        down = quantizer.linear(dense.wo)
        if hasattr(dense, "wi"):
            return _chain(quantizer.linear(dense.wi), dense.act, down)
        gate, up = quantizer.linear(dense.wi_0), quantizer.linear(dense.wi_1)
        act = torch.nn.GELU("tanh") if stack.config.dense_act_fn == "gelu_new" else dense.act
        return lambda x: down(act(gate(x)) * up(x))

    layers = []
    for block in stack.block:
        attention, source = (
            block.layer[0].SelfAttention,
            getattr(block.layer[1], "EncDecAttention", None),
        )
        layers.append(
            Layer(
                [rms(sublayer.layer_norm) for sublayer in block.layer],
                quantizer.linear(attention.q, attention.k, attention.v),
                quantizer.linear(attention.o),
                feed_forward(block.layer[-1].DenseReluDense),
                source and _cross(quantizer, source.q, source.k, source.v, source.o),
            )
        )
    rows, bias = quantizer.table(stack.embed_tokens.weight), stack.block[0].layer[0].SelfAttention
    return Stack(
        lambda ids, _: rows(ids),
        layers,
        rms(stack.final_layer_norm),
        stack.config.num_heads,
        scale=1.0,
        bias=lambda queries, keys: bias.compute_bias(queries, keys).to(quantizer.device),
    )


def _bart_stack(stack: Any, quantizer: Quantizer) -> Stack:
    """Build a stack of NLLB, M2M-100, mBART or Marian, which differ only in their norms."""
    positions, rows = stack.embed_positions, quantizer.table(stack.embed_tokens.weight)
    table = positions.weights if hasattr(positions, "weights") else positions.weight
    table = quantizer.in_float32(table[getattr(positions, "offset", 0) :])
    scale = getattr(stack, "embed_scale", 1.0) * getattr(stack.embed_tokens, "embed_scale", 1.0)
    first = quantizer.in_float32(getattr(stack, "layernorm_embedding", torch.nn.Identity()))

    layers = []
    for block in stack.layers:
        attention, source = block.self_attn, getattr(block, "encoder_attn", None)
        names = ["self_attn", "encoder_attn", "final"] if source else ["self_attn", "final"]
        layers.append(
            Layer(
                [quantizer.in_float32(getattr(block, f"{name}_layer_norm")) for name in names],
                quantizer.linear(attention.q_proj, attention.k_proj, attention.v_proj),
                quantizer.linear(attention.out_proj),
                _chain(
                    quantizer.linear(block.fc1), block.activation_fn, quantizer.linear(block.fc2)
                ),
                source
                and _cross(quantizer, source.q_proj, source.k_proj, source.v_proj, source.out_proj),
            )
        )
    return Stack(
        lambda ids, at: first(rows(ids) * scale + table[at]),
        layers,
        quantizer.in_float32(getattr(stack, "layer_norm", torch.nn.Identity())),
        stack.layers[0].self_attn.num_heads,
        norm_first=hasattr(stack, "layer_norm"),
    )


def _chain(up: Function, act: Function, down: Function) -> Function:
    """Compose a sublayer: a projection, attention or an activation, and a projection back."""
    act = torch.relu_ if isinstance(act, torch.nn.ReLU) else act
    return lambda x: down(act(up(x)))


def _cross(quantizer: Quantizer, *layers: Any) -> tuple[Function, Function, Function]:
    query, key, value, out = layers
    return quantizer.linear(query), quantizer.linear(key, value), quantizer.linear(out)
