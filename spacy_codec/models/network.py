"""An encoder-decoder's layers, rebuilt over its transformers weights.

transformers ignores position ids, computes padding, and returns every logit. The search needs
tree-shaped inputs and pays for none of that, so the few lines of a transformer are spelled out.
Hidden states are packed, [tokens, width], and padded only for attention.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .hardware import matrix

Function = Callable[[Tensor], Tensor]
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
    def __init__(self, module: Any, precision: str) -> None:
        build = _t5_stack if module.config.model_type == "t5" else _bart_stack
        self.encoder = build(module.get_encoder(), precision)
        self.decoder = build(module.get_decoder(), precision)
        self.device, self.precision = module.device, precision
        self._head = matrix(precision, module.lm_head)
        self._weight = module.lm_head.weight.detach()
        bias = getattr(module, "final_logits_bias", None)
        self._bias = bias[0] if bias is not None and bias.any() else None
        shrink = getattr(module.config, "scale_decoder_outputs", False)
        self._scale = module.config.d_model**-0.5 if shrink else 1.0

    def logits(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """One token's float32 logit for each hidden state."""
        logits = torch.linalg.vecdot(hidden, self._weight[tokens]) * self._scale
        return logits if self._bias is None else logits + self._bias[tokens]

    def all_logits(self, hidden: Tensor) -> Tensor:
        """[rows, vocabulary], in the network's precision."""
        logits = self._head(hidden * self._scale).float()
        return logits if self._bias is None else logits.add_(self._bias)

    def normalisers(self, hidden: Tensor) -> Tensor:
        """The log-sum-exp over the vocabulary, a few rows of logits at a time."""
        on_cpu, results = self.device.type == "cpu", []
        for block in hidden.split(128 if on_cpu else 2048):
            logits = self.all_logits(block)
            # On the CPU, numpy's argmax is many times as fast as torch's.
            best = torch.from_numpy(logits.numpy().argmax(1)) if on_cpu else logits.argmax(1)
            top = logits.gather(1, best[:, None])[:, 0]
            rest = logits.sub_(top[:, None]).exp_().sum(-1).sub_(1).clamp_(min=0).log_() + top
            # The top token holds most of the sum, so its logit is taken in full precision.
            results.append(torch.logaddexp(rest, self.logits(block, best)))
        return torch.cat(results)


def _t5_stack(stack: Any, precision: str) -> Stack:
    def rms(norm: Any) -> Function:
        return lambda x: functional.rms_norm(x, x.shape[-1:], norm.weight, norm.variance_epsilon)

    def feed(dense: Any) -> Function:
        down = matrix(precision, dense.wo)
        if hasattr(dense, "wi"):
            up = matrix(precision, dense.wi)
            return _chain(up, dense.act, down)
        gate, up = matrix(precision, dense.wi_0), matrix(precision, dense.wi_1)
        act = torch.nn.GELU("tanh") if stack.config.dense_act_fn == "gelu_new" else dense.act
        return lambda x: down(act(gate(x)) * up(x))

    layers = []
    for block in stack.block:
        own, source = block.layer[0].SelfAttention, getattr(block.layer[1], "EncDecAttention", None)
        layers.append(
            Layer(
                [rms(sublayer.layer_norm) for sublayer in block.layer],
                matrix(precision, own.q, own.k, own.v),
                matrix(precision, own.o),
                feed(block.layer[-1].DenseReluDense),
                source and _cross(precision, source.q, source.k, source.v, source.o),
            )
        )
    return Stack(
        lambda ids, _: stack.embed_tokens(ids),
        layers,
        rms(stack.final_layer_norm),
        stack.config.num_heads,
        scale=1.0,
        bias=stack.block[0].layer[0].SelfAttention.compute_bias,
    )


def _bart_stack(stack: Any, precision: str) -> Stack:
    """NLLB, M2M-100, mBART and Marian differ only in where their norms stand."""
    positions = stack.embed_positions
    table = positions.weights if hasattr(positions, "weights") else positions.weight
    table = table[getattr(positions, "offset", 0) :]
    scale = getattr(stack, "embed_scale", 1.0)  # The others scale inside `embed_tokens`.
    first = getattr(stack, "layernorm_embedding", torch.nn.Identity())

    def feed(block: Any) -> Function:
        up, down = matrix(precision, block.fc1), matrix(precision, block.fc2)
        return _chain(up, block.activation_fn, down)

    layers = []
    for block in stack.layers:
        own, source = block.self_attn, getattr(block, "encoder_attn", None)
        names = ["self_attn", "encoder_attn", "final"] if source else ["self_attn", "final"]
        layers.append(
            Layer(
                [getattr(block, f"{name}_layer_norm") for name in names],
                matrix(precision, own.q_proj, own.k_proj, own.v_proj),
                matrix(precision, own.out_proj),
                feed(block),
                source
                and _cross(precision, source.q_proj, source.k_proj, source.v_proj, source.out_proj),
            )
        )
    return Stack(
        lambda ids, at: first(stack.embed_tokens(ids) * scale + table[at]),
        layers,
        getattr(stack, "layer_norm", torch.nn.Identity()),
        stack.layers[0].self_attn.num_heads,
        norm_first=hasattr(stack, "layer_norm"),
    )


def _chain(up: Function, act: Function, down: Function) -> Function:
    """A sublayer: a projection, attention or an activation, and a projection back."""
    act = torch.relu_ if isinstance(act, torch.nn.ReLU) else act
    return lambda x: down(act(up(x)))


def _cross(precision: str, *layers: Any) -> tuple[Function, Function, Function]:
    query, key, value, out = layers
    return matrix(precision, query), matrix(precision, key, value), matrix(precision, out)
