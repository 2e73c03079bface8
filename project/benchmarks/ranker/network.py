"""Training the ranker's choice among candidates, with its hidden units."""

import torch
from torch.nn.functional import dropout

from spacy_codec.projection.fitting import LabelledSpans, log_probability
from spacy_codec.projection.ranker import Ranker, Weights, unit_names

UNITS, EPOCHS, BATCH = 96, 20, 128
RATE, DECAY, DROPOUT = 0.006, 0.3, 0.2


def train(spans: LabelledSpans, propose: Weights, seed: int = 0) -> Ranker:
    """Fit `hidden` and `choose` on spans whose shortlists hold a right candidate."""
    torch.manual_seed(seed)
    shortlist, is_right, _ = spans
    names, values = shortlist.names, shortlist.values.permute(1, 2, 0).contiguous()
    sample = values[::17][shortlist.is_real[::17]].float()
    mean, spread = sample.mean(0), sample.std(0) + 0.1

    # The first output is the linear part of the choice.
    first, second = torch.nn.Linear(len(names), 1 + UNITS), torch.nn.Linear(UNITS, 1, bias=False)
    parameters = [*first.parameters(), *second.parameters()]
    optimiser = torch.optim.AdamW(parameters, RATE, weight_decay=DECAY)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(values)).split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, len(batches), pct_start=0.1)
    for batch in batches:
        outputs = first(values[batch].float().sub_(mean).div_(spread))
        scores = outputs[..., 0] + second(dropout(outputs[..., 1:].relu(), DROPOUT))[..., 0]
        optimiser.zero_grad()
        (-log_probability(scores, shortlist.is_real[batch], is_right[batch]).mean()).backward()
        optimiser.step()
        schedule.step()

    weight = first.weight.detach() / spread
    weight[:, names.index("bias")] += first.bias.detach() - weight @ mean
    direct = dict(zip(names, _rounded(weight[0]), strict=True))
    units = dict(zip(unit_names(UNITS), _rounded(second.weight[0]), strict=True))
    hidden = dict(zip(names, _rounded(weight[1:].T), strict=True))
    return Ranker(propose, direct | units, {}, {}, {}, hidden)


def _rounded(values: torch.Tensor) -> list:
    return values.detach().double().round(decimals=3).tolist()
