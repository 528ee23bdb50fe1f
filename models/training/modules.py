"""The adaptive policy's networks."""

import itertools

import torch
from torch import Tensor, nn

from ..core.signals import GRAVITY_M_S2, MOTOR_ORDER
from ..networks.cards import Card
from ..quadrotor.fleet import RATE_HZ as POLICY_RATE_HZ
from ..quadrotor.parameters import MIXER
from . import statistics

LATENT = 8  # what the policy reads
EVIDENCE = (
    24  # for the decoder: eight numbers cannot also say how sure they are, or hold what control ignores
)

OBSERVED = {"gyro": 3, "accel": 3, "thrust_command": 1, "rate_command": 3}

ADAPTER_CARD = Card(
    file="adapter.onnx",
    rate_hz=statistics.RATE_HZ,
    inputs=statistics.INPUTS,
    outputs={"latent": LATENT, "evidence": EVIDENCE},
    state_size=statistics.STATE_SIZE,
    averages_inputs=True,
    latent=("latent", "evidence"),
)
POLICY_CARD = Card(
    file="policy.onnx",
    rate_hz=POLICY_RATE_HZ,
    inputs=OBSERVED | {"latent": LATENT},
    outputs={"motor_command": len(MOTOR_ORDER)},
    command_level="motors",
    adapter="adapter.json",
)


def perceptron(*sizes: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for size, next_size in itertools.pairwise(sizes):
        layers += [nn.Linear(size, next_size), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


class Standardiser(nn.Module):
    """Shifts and scales each column by constants that are measured once."""

    mean: Tensor
    spread: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def measure(self, samples: Tensor) -> None:
        self.mean.copy_(samples.mean(dim=0))
        self.spread.copy_(samples.std(dim=0).clamp(min=1e-4))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread

    def undo(self, standard: Tensor) -> Tensor:
        return standard * self.spread + self.mean


class Adapter(nn.Module):
    """From gyro, accelerometer and motors to the latent ẑ and the evidence."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.statistics = statistics.Statistics()
        self.standardiser = Standardiser(statistics.FEATURES)
        self.entry = nn.Linear(statistics.FEATURES, width)
        self.blocks = nn.ModuleList(nn.Sequential(nn.SiLU(), nn.Linear(width, width)) for _ in range(3))
        self.exit = nn.Linear(width, LATENT + EVIDENCE)

    def read(self, features: Tensor) -> Tensor:
        hidden = self.entry(self.standardiser(features))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.exit(hidden)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.statistics.update(inputs, state)
        return self.read(self.statistics.features(state)), state


class MotorPolicy(nn.Module):
    """From the IMU, (c, ω_cmd) and the latent to motor commands.

    Authority spans a factor of fifty between vehicles, and a perceptron learns products poorly. So the latent
    sets the trim and the rate gains of a mixer directly, and a 2×64 perceptron corrects the result.
    """

    mixer: Tensor

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.register_buffer("mixer", torch.tensor(MIXER, dtype=torch.float32), persistent=False)
        self.scales = nn.Linear(LATENT, 7)
        self.correction = perceptron(14 + LATENT, width, width, 4)
        nn.init.zeros_(self.scales.weight)
        nn.init.zeros_(self.scales.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        gyro, accel, thrust, rate_command, latent = inputs.split(list(POLICY_CARD.inputs.values()), dim=1)
        log_trim, log_gain = self.scales(latent).split([4, 3], dim=1)
        trim = 0.57 * torch.exp(0.1 * log_trim @ self.mixer)
        effort = (rate_command - gyro) * torch.exp(0.5 * log_gain - 2.5)
        tilt, yaw = effort.split([2, 1], dim=1)
        share = thrust / GRAVITY_M_S2 + tilt @ self.mixer[1:3]  # each rotor's thrust over its hover thrust
        # Yaw gets only the room that thrust and tilt leave. Saturation is too rare to learn that from.
        ceiling, turning = 1 / (trim * trim), self.mixer[3] * torch.sign(yaw)
        room = torch.where(turning > 0, ceiling - share, share).amin(dim=1, keepdim=True).relu()
        share = share + turning * torch.minimum(yaw.abs(), room)
        command = trim * share.clamp(0.05, 6.0).sqrt()
        sensed = [torch.tanh(effort), gyro * 0.3, accel[:, :2], latent, thrust / GRAVITY_M_S2 - 1]
        extremes = [torch.tanh(room), torch.tanh(share - ceiling)]
        return command + 0.05 * self.correction(torch.cat(sensed + extremes, dim=1)) @ self.mixer


def student_loss(estimate: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """Negative log-likelihood of Student's t with 5 degrees of freedom, given (centres, log scales)."""
    centre, log_scale = estimate.chunk(2, dim=1)
    log_scale = log_scale.clamp(-6.0, 2.0)
    return (
        weights * (log_scale + 3 * torch.log1p(((truth - centre) * torch.exp(-log_scale)).square() / 5))
    ).mean()
