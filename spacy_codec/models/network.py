"""An encoder-decoder's layers, rebuilt over its transformers weights.

transformers ignores position ids, computes padding, and returns every logit. The search needs
tree-shaped inputs and pays for none of that, so the few lines of a transformer are spelled out.
Hidden states are packed, [tokens, width], and padded only for attention.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .quantization import Function, Quantizer

HEAD = 16384  # Tokens of the vocabulary that get their logits at a time.
Attend = Callable[[int, Tensor], Tensor]  # Layer number and projections, to attended values.


@dataclass
class Layer:
    """Each sublayer has its norm: self-attention, cross-attention in decoders, feed-forward."""

    norms: list[Function]
    qkv: Function
    out: Function
    feed: Function
    cross: tuple[Function, Function, Function] | None  # Queries; keys and values; output.


@dataclass
class Stack:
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
            for step, norm in zip([*steps, layer.feed], layer.norms, strict=True):
                if self.norm_first:
                    hidden = hidden + step(norm(hidden))
                else:
                    hidden = norm(hidden + step(hidden))
        return self.final(hidden)


class Network:
    def __init__(self, copy: Quantizer) -> None:
        module, self.device, self.precision = copy.checkpoint.module, copy.device, copy.precision
        build = _t5_stack if module.config.model_type == "t5" else _bart_stack
        self.encoder = build(module.get_encoder(), copy)
        self.decoder = build(module.get_decoder(), copy)
        self._head = copy.head(module.lm_head.weight, HEAD)
        self._rows = copy.table(module.lm_head.weight)
        bias = getattr(module, "final_logits_bias", None)
        self._bias = None if bias is None else copy.small(bias[0])
        shrink = getattr(module.config, "scale_decoder_outputs", False)
        self._scale = module.config.d_model**-0.5 if shrink else 1.0

    def logits(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """One token's float32 logit for each hidden state."""
        logits = torch.linalg.vecdot(hidden, self._rows(tokens)) * self._scale
        return logits if self._bias is None else logits + self._bias[tokens]

    def all_logits(self, hidden: Tensor) -> Tensor:
        """[rows, vocabulary], in the network's precision."""
        return torch.cat(list(self._logits_in_parts(hidden)), 1)

    def normalisers(self, hidden: Tensor) -> Tensor:
        """The log-sum-exp over the vocabulary, from a few rows and tokens at a time."""
        on_cpu, rests, bests = self.device.type == "cpu", [], []
        for rows in hidden.split(256 if on_cpu else 2048):
            parts: list[tuple[Tensor, ...]] = []
            for logits in self._logits_in_parts(rows):
                # On the CPU, numpy's argmax is many times as fast as torch's.
                best = torch.from_numpy(logits.numpy().argmax(1)) if on_cpu else logits.argmax(1)
                top = logits.gather(1, best[:, None])
                total = logits.sub_(top).exp_().sum(1)
                parts.append((best + HEAD * len(parts), top[:, 0], total))
            tokens, tops, totals = map(torch.stack, zip(*parts, strict=True))
            top, part = tops.max(0)
            rests.append(((totals * (tops - top).exp()).sum(0) - 1).clamp_(min=0).log_() + top)
            bests.append(tokens.gather(0, part[None])[0])
        # The top token holds most of the sum, so its logit is taken in full precision.
        return torch.logaddexp(torch.cat(rests), self.logits(hidden, torch.cat(bests)))

    def _logits_in_parts(self, hidden: Tensor) -> Iterator[Tensor]:
        hidden = hidden * self._scale
        for number, part in enumerate(self._head):
            logits, tokens = part(hidden).float(), slice(number * HEAD, (number + 1) * HEAD)
            yield logits if self._bias is None else logits.add_(self._bias[tokens])


def _t5_stack(stack: Any, copy: Quantizer) -> Stack:
    def rms(norm: Any) -> Function:
        weight = copy.small(norm.weight)
        return lambda x: functional.rms_norm(x, x.shape[-1:], weight, norm.variance_epsilon)

    def feed(dense: Any) -> Function:
        down = copy.linear(dense.wo)
        if hasattr(dense, "wi"):
            return _chain(copy.linear(dense.wi), dense.act, down)
        gate, up = copy.linear(dense.wi_0), copy.linear(dense.wi_1)
        act = torch.nn.GELU("tanh") if stack.config.dense_act_fn == "gelu_new" else dense.act
        return lambda x: down(act(gate(x)) * up(x))

    layers = []
    for block in stack.block:
        own, source = block.layer[0].SelfAttention, getattr(block.layer[1], "EncDecAttention", None)
        layers.append(
            Layer(
                [rms(sublayer.layer_norm) for sublayer in block.layer],
                copy.linear(own.q, own.k, own.v),
                copy.linear(own.o),
                feed(block.layer[-1].DenseReluDense),
                source and _cross(copy, source.q, source.k, source.v, source.o),
            )
        )
    rows, bias = copy.table(stack.embed_tokens.weight), stack.block[0].layer[0].SelfAttention
    return Stack(
        lambda ids, _: rows(ids),
        layers,
        rms(stack.final_layer_norm),
        stack.config.num_heads,
        scale=1.0,
        bias=lambda queries, keys: bias.compute_bias(queries, keys).to(copy.device),
    )


def _bart_stack(stack: Any, copy: Quantizer) -> Stack:
    """NLLB, M2M-100, mBART and Marian differ only in where their norms stand."""
    positions, rows = stack.embed_positions, copy.table(stack.embed_tokens.weight)
    table = positions.weights if hasattr(positions, "weights") else positions.weight
    table = copy.small(table[getattr(positions, "offset", 0) :])
    scale = getattr(stack, "embed_scale", 1.0) * getattr(stack.embed_tokens, "embed_scale", 1.0)
    first = copy.small(getattr(stack, "layernorm_embedding", torch.nn.Identity()))

    layers = []
    for block in stack.layers:
        own, source = block.self_attn, getattr(block, "encoder_attn", None)
        names = ["self_attn", "encoder_attn", "final"] if source else ["self_attn", "final"]
        layers.append(
            Layer(
                [copy.small(getattr(block, f"{name}_layer_norm")) for name in names],
                copy.linear(own.q_proj, own.k_proj, own.v_proj),
                copy.linear(own.out_proj),
                _chain(copy.linear(block.fc1), block.activation_fn, copy.linear(block.fc2)),
                source
                and _cross(copy, source.q_proj, source.k_proj, source.v_proj, source.out_proj),
            )
        )
    return Stack(
        lambda ids, at: first(rows(ids) * scale + table[at]),
        layers,
        copy.small(getattr(stack, "layer_norm", torch.nn.Identity())),
        stack.layers[0].self_attn.num_heads,
        norm_first=hasattr(stack, "layer_norm"),
    )


def _chain(up: Function, act: Function, down: Function) -> Function:
    """A sublayer: a projection, attention or an activation, and a projection back."""
    act = torch.relu_ if isinstance(act, torch.nn.ReLU) else act
    return lambda x: down(act(up(x)))


def _cross(copy: Quantizer, *layers: Any) -> tuple[Function, Function, Function]:
    query, key, value, out = layers
    return copy.linear(query), copy.linear(key, value), copy.linear(out)
