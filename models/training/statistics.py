"""The adapter's fixed front end: running statistics of how the IMU answers the motors.

Evidence about a vehicle adds up over a flight. Keeping the sums explicit, rather than hoping that a
recurrent network learns to, makes training plain regression and lets certainty grow with flight time.
"""

import numpy as np
import torch
from scipy.linalg import block_diag, expm
from torch import Tensor, nn

from ..core.signals import GRAVITY_M_S2
from ..ensemble.pairing import WATCHED_INPUTS
from ..quadrotor.parameters import MIXER

RATE_HZ = 100
INPUTS = WATCHED_INPUTS

# Running means give the trim. The two fast ones also run on the ground, so that the policy can lift off.
MEAN_TIMES_S = (0.04, 0.2, 1.2, 10.0)
BAND_CENTRES_HZ = (0.5, 1.1, 2.5, 6.0)  # higher up, a log shows the controller and not the vehicle
BAND_MEMORY_S = 20.0

(THRUST, ROLL, PITCH, YAW, ACCEL_X, ACCEL_Y, ACCEL_Z, SPIN_X, SPIN_Y, SPIN_Z, RATE_X, RATE_Y) = range(12)
# Cause and effect: the four control axes, then drag, then the airspeed moment.
PAIRS = (
    *((THRUST, ACCEL_Z), (ROLL, SPIN_X), (PITCH, SPIN_Y), (YAW, SPIN_Z)),
    *((RATE_Y, ACCEL_X), (RATE_X, ACCEL_Y)),
    *((ACCEL_X, PITCH), (ACCEL_Y, ROLL), (ACCEL_X, SPIN_Y), (ACCEL_Y, SPIN_X)),
)
# Amplitudes below which a signal counts as still, in the order of the indices above.
STILL = (*[3e-5] * 4, *[1e-3] * 3, *[3e-3] * 3, *[2e-4] * 2)

_SIGNALS, _LEVELS, _BANDS = len(STILL), 14, len(BAND_CENTRES_HZ)
_STATE_SIZES = (
    _SIGNALS + 2,
    len(MEAN_TIMES_S) * _LEVELS,
    3 * _BANDS * _SIGNALS,
    2 * _BANDS * (_SIGNALS + len(PAIRS)),
    2,
)
STATE_SIZE = sum(_STATE_SIZES)
FEATURES = len(MEAN_TIMES_S) * _LEVELS + _BANDS * (_SIGNALS + 4 + 3 * len(PAIRS)) + 2


def _filter_bank() -> tuple[np.ndarray, np.ndarray]:
    """From a signal's steps to (low-passed slope, band-passed signal, its quadrature), for each band."""
    transitions, gains = [], []
    for centre in 2 * np.pi * np.array(BAND_CENTRES_HZ):
        corner, sharpness = 1.5 * centre, 1.2
        slopes = [[-corner, 0, 0, corner], [0, 0, centre, 0], [1, -centre, -centre / sharpness, 0], [0] * 4]
        stepped = expm(np.array(slopes) / RATE_HZ)
        transitions.append(stepped[:3, :3])
        gains.append(stepped[:3, 3] * RATE_HZ)
    by_kind = np.arange(3 * _BANDS).reshape(_BANDS, 3).T.ravel()
    return np.asarray(block_diag(*transitions))[np.ix_(by_kind, by_kind)], np.concatenate(gains)[
        by_kind, None
    ]


class Statistics(nn.Module):
    """Arrays are (batch, size) outside and (size, batch) inside, so that operations run along memory."""

    transition: Tensor
    gain: Tensor
    mixer: Tensor
    mean_blends: Tensor
    needs_flight: Tensor
    still_power: Tensor
    causes: Tensor
    effects: Tensor

    def __init__(self) -> None:
        super().__init__()
        transition, gain = _filter_bank()
        constants = {
            "transition": transition,
            "gain": gain,
            "mixer": MIXER / 4,
            "mean_blends": -np.expm1(-1 / RATE_HZ / np.array(MEAN_TIMES_S))[:, None, None],
            "needs_flight": (np.array(MEAN_TIMES_S) > 1.0)[:, None, None],
            "still_power": np.square(STILL)[:, None],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.register_buffer("causes", torch.tensor([cause for cause, _ in PAIRS]), persistent=False)
        self.register_buffer("effects", torch.tensor([effect for _, effect in PAIRS]), persistent=False)

    def update(self, inputs: Tensor, state: Tensor) -> Tensor:
        gyro, accel, motors, airborne, measured = inputs.T.contiguous().split(list(INPUTS.values()))
        previous, means, filters, moments, flags = state.T.split(_STATE_SIZES)
        previous_signals, previous_yaw_rate, was_airborne = previous.split([_SIGNALS, 1, 1])
        unbroken = airborne * was_airborne  # nothing is differenced across a gap or a take-off
        spin = (gyro - torch.cat([previous_signals[RATE_X:], previous_yaw_rate])) * (RATE_HZ * unbroken)

        means = means.unflatten(0, (-1, _LEVELS))
        levels = torch.cat([motors * motors, accel, spin, gyro, torch.ones_like(airborne)])
        means = means + self.mean_blends * (1 - self.needs_flight * (1 - airborne)) * (levels - means)

        # Relative to its own trim, every rotor is equally strong, so roll does not leak into thrust.
        trim = torch.sqrt((means[2, :4] + 1e-5) / (means[2, -1:] + 1e-4))
        signals = torch.cat([motors, accel, spin, gyro[:2]])
        change = (signals - previous_signals) * unbroken
        change = torch.cat([self.mixer @ (change[:4] / trim), change[4:]])
        filters = (
            self.transition @ filters.unflatten(0, (-1, _SIGNALS)).flatten(1) + self.gain * change.flatten()
        )
        filters = filters.unflatten(1, (_SIGNALS, -1))

        wave, quadrature = filters[_BANDS : 2 * _BANDS], filters[2 * _BANDS :]
        both = filters[_BANDS:]
        cause, effect = both.index_select(1, self.causes), both.index_select(1, self.effects)
        aligned = cause * effect
        products = [
            wave * wave,
            quadrature * quadrature,
            aligned[:_BANDS] + aligned[_BANDS:],
            cause[_BANDS:] * effect[:_BANDS] - cause[:_BANDS] * effect[_BANDS:],
        ]
        blend = airborne / (RATE_HZ * BAND_MEMORY_S)
        moments = torch.lerp(moments, torch.cat([product.flatten(0, 1) for product in products]), blend)
        flown = flags[:1] + blend * (1 - flags[:1])
        parts = [
            signals,
            gyro[2:],
            airborne,
            means.flatten(0, 1),
            filters.flatten(0, 1),
            moments,
            flown,
            measured,
        ]
        return torch.cat(parts).T

    def features(self, state: Tensor) -> Tensor:
        """Logarithms and ratios of the sums, so that gain and phase are near-linear functions of them."""
        _, means, _, moments, flags = state.T.split(_STATE_SIZES)
        means = means.unflatten(0, (-1, _LEVELS))
        weight = means[:, -1:]
        squared, motion = (means[:, :-1] / (weight + 1e-6)).split([4, _LEVELS - 5], dim=1)
        collective, differential = (self.mixer @ torch.log(squared + 0.01)).split([1, 3], dim=1)
        lateral, vertical, spin, rate = motion.split([2, 1, 3, 3], dim=1)
        lift = torch.log(vertical.clamp(min=1.0) / GRAVITY_M_S2)
        softened = _soften(torch.cat([lateral * 2, spin * 0.2, rate], dim=1))
        trims = torch.cat([collective - lift, differential, lift, softened, weight.sqrt()], dim=1)

        flown, measured = flags.split([1, 1])
        sizes = [_BANDS * _SIGNALS] * 2 + [_BANDS * len(PAIRS)] * 2
        wave, quadrature, in_phase, lagging = (
            part.unflatten(0, (_BANDS, -1)) for part in (moments / (flown + 1e-6)).split(sizes)
        )
        power = wave + quadrature + self.still_power
        normaliser = torch.rsqrt(power.index_select(1, self.causes) * power.index_select(1, self.effects))
        in_phase, lagging = in_phase * normaliser, lagging * normaliser
        unexplained = torch.log(1.001 - (in_phase * in_phase + lagging * lagging).clamp(max=1.0))
        pitch_of_band = ((quadrature - wave) / power)[:, :4]  # where in its band a command's power lies
        spectra = torch.cat([torch.log(power), pitch_of_band, in_phase, lagging, unexplained], dim=1)
        return torch.cat([trims.flatten(0, 1), spectra.flatten(0, 1), torch.log(flown + 1e-3), measured]).T


def _soften(values: Tensor) -> Tensor:
    """Linear near zero and a square root far from it."""
    return values * torch.rsqrt(1 + values.abs())
