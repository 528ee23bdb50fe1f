"""The two recurrent networks that correct an anchor: a GRU and a selective state-space model.

`forward` is one step, as it is exported. `over_time` gives the same for whole drives, shape (step, drive,
signal). Its recurrences carry their own gradients, since a graph of 200 small steps is mostly overhead.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, softplus

STATE_SIZE = 32


def _layer(inputs: int, outputs: int, bias: float | None = 0.0, std: float | None = None) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=bias is not None)
    nn.init.normal_(layer.weight, std=std or inputs**-0.5)
    if bias is not None:
        nn.init.constant_(layer.bias, bias)
    return layer


class Gru(nn.Module):
    """Unlike `nn.GRU`, it resets the state before the product.

    z, r = sigmoid(W[h; x] + b),   h ← (1 − z) h + z tanh(Wh[r h; x] + bh),   y = Wo h + bo
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.gates = _layer(STATE_SIZE + inputs, 2 * STATE_SIZE)
        self.candidate = _layer(STATE_SIZE + inputs, STATE_SIZE)
        self.readout = _layer(STATE_SIZE, 3, std=1e-3)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        update, reset = self.gates(torch.cat([state, inputs], 1)).sigmoid().chunk(2, 1)
        state = state + update * (self.candidate(torch.cat([reset * state, inputs], 1)).tanh() - state)
        return self.readout(state), state

    def over_time(self, inputs: Tensor) -> Tensor:
        layers = (self.gates, self.candidate)
        driven = (linear(inputs, layer.weight[:, STATE_SIZE:], layer.bias) for layer in layers)
        return self.readout(_GatedScan.apply(*driven, *(layer.weight[:, :STATE_SIZE] for layer in layers)))


class Ssm(nn.Module):
    """Δ = softplus(WΔ x + bΔ),   h ← exp(−Δ softplus(a)) h + Δ B(x) u(x),   y = Wo(C(x) h) + bo"""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.interval = _layer(inputs, STATE_SIZE, bias=-1.0)
        self.write = _layer(inputs, STATE_SIZE, bias=1.0)
        self.value = _layer(inputs, STATE_SIZE, bias=None)
        self.read = _layer(inputs, STATE_SIZE, bias=1.0)
        self.decay = nn.Parameter(torch.linspace(0.2, 1.5, STATE_SIZE).expm1().log())
        self.readout = _layer(STATE_SIZE, 3, std=1e-3)

    def _kept_and_added(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        interval = softplus(self.interval(inputs))
        return (interval * -softplus(self.decay)).exp(), interval * self.write(inputs) * self.value(inputs)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        kept, added = self._kept_and_added(inputs)
        state = kept * state + added
        return self.readout(self.read(inputs) * state), state

    def over_time(self, inputs: Tensor) -> Tensor:
        return self.readout(self.read(inputs) * _LinearScan.apply(*self._kept_and_added(inputs)))


def _before(states: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(states[:1]), states[:-1]])


class _LinearScan(torch.autograd.Function):
    """h ← kept · h + added, from zero."""

    @staticmethod
    def forward(ctx: Any, kept: Tensor, added: Tensor) -> Tensor:
        states = added.clone()
        rows = states.unbind()
        for state, before, share in zip(rows[1:], rows, kept.unbind()[1:], strict=False):
            state.addcmul_(share, before)
        ctx.save_for_backward(kept, states)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        kept, states = ctx.saved_tensors
        totals = gradients[0].clone()
        rows = totals.unbind()[::-1]
        for total, after, share in zip(rows[1:], rows, kept.unbind()[::-1], strict=False):
            total.addcmul_(share, after)
        return totals * _before(states), totals


class _GatedScan(torch.autograd.Function):
    """The GRU's recurrence, from zero, given what the inputs add to its gates and to its candidate."""

    @staticmethod
    def forward(
        ctx: Any, gates: Tensor, candidates: Tensor, to_gates: Tensor, to_candidate: Tensor
    ) -> Tensor:
        gates, candidates, states = gates.clone(), candidates.clone(), torch.empty_like(candidates)
        into_gates, into_candidate = to_gates.T.contiguous(), to_candidate.T.contiguous()
        state = torch.zeros_like(states[0])
        for both, update, reset, candidate, after in zip(
            gates, *gates.chunk(2, 2), candidates, states, strict=True
        ):
            both.addmm_(state, into_gates).sigmoid_()
            candidate.addmm_(reset * state, into_candidate).tanh_()
            state = torch.lerp(state, candidate, update, out=after)
        ctx.save_for_backward(gates, candidates, states, to_gates.contiguous(), to_candidate.contiguous())
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        gates, candidates, states, to_gates, to_candidate = ctx.saved_tensors
        (updates, resets), before = gates.chunk(2, 2), _before(states)
        # These start as local slopes, and the loop multiplies them into gradients, in place.
        of_gates = gates * (1 - gates) * torch.cat([candidates - before, before], 2)
        of_candidates = updates * (1 - candidates**2)
        columns = (gradients[0], of_gates, *of_gates.chunk(2, 2), of_candidates, 1 - updates, resets)
        total = torch.zeros_like(states[0])
        for given, of_both, of_update, of_reset, of_candidate, kept, reset in reversed(
            list(zip(*columns, strict=True))
        ):
            total.add_(given)
            of_update.mul_(total)
            of_product = of_candidate.mul_(total) @ to_candidate
            of_reset.mul_(of_product)
            total.mul_(kept).addcmul_(of_product, reset).addmm_(of_both, to_gates)
        return (
            of_gates,
            of_candidates,
            of_gates.flatten(0, 1).T @ before.flatten(0, 1),
            of_candidates.flatten(0, 1).T @ (resets * before).flatten(0, 1),
        )
