"""Training the ranker's choice among candidates, with its hidden units."""

from collections.abc import Sequence

import torch
from torch.nn.functional import dropout

from spacy_codec.search import fitting
from spacy_codec.search.fitting import Case
from spacy_codec.search.ranker import Ranker, unit_names

UNITS, EPOCHS, BATCH = 64, 4, 128
RATE, DECAY, DROPOUT = 0.006, 0.1, 0.1


def train(cases: Sequence[Case]) -> Ranker:
    """`propose`, `hidden` and `choose`, from the cases that hold a right answer."""
    torch.manual_seed(0)
    cases = [case for case in cases if case.answers.any()]
    pools = [case.pool for case in cases]
    names = fitting.names_in(pools, {})
    values, (rows, masks) = fitting.table(pools, names, "float16"), fitting.padded(cases)
    is_shortlist = torch.tensor(["close" not in pool.names for pool in pools])
    sample = values[::17].float()
    mean, spread = sample.mean(0), sample.std(0) + 0.1

    # The first two outputs are the score for the shortlist, and the linear part of the choice.
    first, second = torch.nn.Linear(len(names), 2 + UNITS), torch.nn.Linear(UNITS, 1, bias=False)
    parameters = [*first.parameters(), *second.parameters()]
    optimiser = torch.optim.AdamW(parameters, RATE, weight_decay=DECAY)
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(cases)).split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, len(batches), pct_start=0.1)
    for batch in batches:
        outputs = first(values[rows[batch]].float().sub_(mean).div_(spread))
        chosen = outputs[..., 1] + second(dropout(outputs[..., 2:].relu(), DROPOUT))[..., 0]
        loss = fitting.surprise(outputs[..., 0], masks[batch]) * is_shortlist[batch]
        loss += fitting.surprise(chosen, masks[batch])
        optimiser.zero_grad()
        loss.mean().backward()
        optimiser.step()
        schedule.step()

    weight = first.weight / spread
    propose, direct, *_ = (dict(zip(names, _rounded(row), strict=True)) for row in weight[:2])
    hidden = torch.column_stack([weight, first.bias - weight @ mean])[2:].T
    units = dict(zip(unit_names(UNITS), _rounded(second.weight[0]), strict=True))
    by_signal = dict(zip((*names, "bias"), _rounded(hidden), strict=True))
    return Ranker(propose, direct | units, {}, {}, {}, by_signal)


def _rounded(values: torch.Tensor) -> list:
    return values.detach().double().round(decimals=3).tolist()
