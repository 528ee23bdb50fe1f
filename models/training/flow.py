"""The decoder's networks: a conditional flow, and the two regressions that it is compared with."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..ensemble.coordinates import Coordinates
from ..quadrotor.parameters import THETA_SIZE
from .modules import Standardiser, perceptron, student_loss

LAST_TRAINED_TIME = 0.99
PATH_NOISE = 0.01
MIDPOINT_STEPS = 6  # Euler steps shrink the ensemble: it takes over thirty to lose that bias
# Real flights differ from the simulator's in ways that training cannot know. On real Crazyflies the lag's
# logarithm carries an error of its own, which a longer flight does not shrink.
WIDENING = 1.12
LAG_ERROR = 0.12
FAMILIAR_SHARE = 0.999  # of training latents have a novelty under 1


class Regression(nn.Module):
    """A point estimate from the latent. Its second half of outputs, if it has one, are log scales."""

    def __init__(self, latent_size: int, target_size: int, with_scales: bool) -> None:
        super().__init__()
        self.latent, self.target = Standardiser(latent_size), Standardiser(target_size)
        self.layers = perceptron(latent_size, 128, 128, target_size * (2 if with_scales else 1))
        self._target_size = target_size

    def estimate(self, latent: Tensor) -> Tensor:
        return self.layers(self.latent(latent))

    def forward(self, latent: Tensor) -> Tensor:
        return self.target.undo(self.estimate(latent)[:, : self._target_size])


class Flow(nn.Module):
    """Conditional flow matching: with xτ = (1 − τ) x₀ + τ x₁ + σ ε, regress v(xτ, τ, latent) on x₁ − x₀.

    x is the coordinates less the regression's centre, over its scale. What a flight pins down to a hundredth
    of the prior's spread is then as easy to sample as what it leaves open.
    """

    whitening: Tensor
    real_error: Tensor

    def __init__(self, latent_size: int, width: int) -> None:
        super().__init__()
        size = Coordinates.size()
        self.regression = Regression(latent_size, size, with_scales=True)
        self.condition = nn.Linear(latent_size + 2 * size, width)
        self.entry = nn.Linear(size + 2, width, bias=False)
        self.blocks = nn.ModuleList(nn.Sequential(nn.SiLU(), nn.Linear(width, width)) for _ in range(4))
        self.exit = nn.Linear(width, size)
        nn.init.zeros_(self.exit.weight)
        self.strangeness = perceptron(latent_size, 32, 1)
        self.register_buffer("whitening", torch.eye(latent_size))
        errors = [LAG_ERROR * (label == "motor_time_constant") for label in Coordinates.labels()]
        self.register_buffer("real_error", torch.tensor(errors), persistent=False)
        self._sizes = [latent_size, size]

    def measure_range(self, latents: Tensor) -> None:
        """Scale the Mahalanobis distance from the training latents so that nearly all are under 1."""
        standard = self.regression.latent(latents).double()
        covariance = torch.cov(standard.T) + 1e-3 * torch.eye(standard.shape[1], device=standard.device)
        whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
        distances = (standard @ whitening).norm(dim=1)
        self.whitening.copy_(
            whitening / distances.kthvalue(max(int(FAMILIAR_SHARE * len(distances)), 1)).values
        )

    def _conditioning(self, latent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        centre, log_scale = self.regression.estimate(latent).detach().chunk(2, dim=1)
        context = self.condition(torch.cat([self.regression.latent(latent), centre, log_scale], dim=1))
        return context, centre, log_scale.clamp(-6.0, 2.0).exp()

    def _velocity(self, point: Tensor, time: Tensor, context: Tensor) -> Tensor:
        hidden = self.entry(torch.cat([point, 4 * time - 2, torch.cos(torch.pi * time)], dim=1)) + context
        for block in self.blocks:
            hidden = hidden + block(hidden)
        # The first term is the exact field from one unit normal to another; the network learns the rest.
        return point * ((2 * time - 1) / (time * time + (1 - time) * (1 - time))) + self.exit(hidden)

    def loss(self, latent: Tensor, coordinates: Tensor, strange: Tensor) -> Tensor:
        context, centre, scale = self._conditioning(latent)
        end = ((self.regression.target(coordinates) - centre) / scale).clamp(-12.0, 12.0)
        start, time = torch.randn_like(end), LAST_TRAINED_TIME * torch.rand_like(end[:, :1])
        point = torch.lerp(start, end, time) + PATH_NOISE * torch.randn_like(end)
        matching = ((1 - strange) * (self._velocity(point, time, context) - (end - start)).square()).mean()
        return matching + functional.binary_cross_entropy_with_logits(
            self.strangeness(self.regression.latent(latent)), strange
        )

    def forward(self, inputs: Tensor) -> Tensor:
        """(latent, unit normal noise) → (coordinates, novelty). Over 1 is outside the training range."""
        latent, point = inputs.split(self._sizes, dim=1)
        context, centre, scale = self._conditioning(latent)
        step, zero = 1 / MIDPOINT_STEPS, torch.zeros_like(point[:, :1])
        for index in range(MIDPOINT_STEPS):
            halfway = point + step / 2 * self._velocity(point, zero + index * step, context)
            point = point + step * self._velocity(halfway, zero + (index + 0.5) * step, context)
        widened = torch.sqrt(
            (WIDENING * scale).square() + (self.real_error / self.regression.target.spread).square()
        )
        standard = self.regression.latent(latent)
        distance = (standard @ self.whitening).square().sum(dim=1, keepdim=True).sqrt()
        novelty = torch.maximum(distance, 2 * torch.sigmoid(self.strangeness(standard)))
        return torch.cat([self.regression.target.undo(centre + widened * point), novelty], dim=1)


class FlowAndRivals(nn.Module):
    def __init__(self, latent_size: int, width: int) -> None:
        super().__init__()
        self.flow = Flow(latent_size, width)
        self.raw = Regression(latent_size, THETA_SIZE, with_scales=False)

    def measure(self, pairs: dict[str, Tensor]) -> None:
        for regression, target in ((self.flow.regression, "coordinates"), (self.raw, "theta")):
            regression.latent.measure(pairs["summary"])
            regression.target.measure(pairs[target])
        self.flow.measure_range(pairs["summary"])

    def loss(self, first: dict[str, Tensor], second: dict[str, Tensor]) -> Tensor:
        """The flow learns from other flights than the regression, whose errors on its own look too small."""
        regression = self.flow.regression
        latent, ordinary = first["summary"], 1 - first["strange"]
        identifiable = student_loss(
            regression.estimate(latent), regression.target(first["coordinates"]), ordinary
        )
        raw = (ordinary * (self.raw.estimate(latent) - self.raw.target(first["theta"])).square()).mean()
        return (
            identifiable + raw + self.flow.loss(second["summary"], second["coordinates"], second["strange"])
        )
