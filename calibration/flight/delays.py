"""How alike two sets of signals are, at each delay between them."""

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray
from ...models.core.filters import band_pass
from ...models.core.timeline import TICK_HZ, TICK_S, all_within

LONGEST_DELAY_TICKS = 2 * TICK_HZ
DELAYS_S = np.arange(-LONGEST_DELAY_TICKS, LONGEST_DELAY_TICKS + 1) * TICK_S
SETTLING_TICKS = 40
KNOCK = 4.0  # times the usual size


def in_band(values: FloatArray, usable: BoolArray, band_hz: tuple[float, float]) -> FloatArray:
    """Band-passed, with knocks clipped. Zero where it is not usable, and until the filter has settled."""
    ticks = np.arange(len(values))
    usable = usable & np.isfinite(values).all(axis=1)
    settled = all_within(usable, ticks - SETTLING_TICKS, ticks)
    if not settled.any():
        return np.zeros_like(values)
    passed = band_pass(np.where(usable[:, None], values, np.nan), *band_hz)
    limit = KNOCK * np.quantile(np.abs(passed[settled]), 0.8, axis=0)
    return np.where(settled[:, None], passed.clip(-limit, limit), 0.0)


def products(later: FloatArray, earlier: FloatArray) -> FloatArray:
    """Σ later(t + delay) × earlier(t) for each of `DELAYS_S`, along the first axis. Other axes broadcast."""
    size = 1 << (len(later) + LONGEST_DELAY_TICKS).bit_length()
    spectra = np.fft.rfft(later, size, axis=0) * np.fft.rfft(earlier, size, axis=0).conj()
    return np.fft.irfft(spectra, size, axis=0)[np.arange(-LONGEST_DELAY_TICKS, LONGEST_DELAY_TICKS + 1)]
