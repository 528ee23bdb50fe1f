"""A rover's gyro against motion capture: reading = scale × true turn + bias × time."""

import numpy as np

from ...models.core.arrays import BoolArray, FloatArray, intact
from ...models.ensemble.driving.travel import Tally
from .drive_blocks import (
    FEWEST_BLOCKS,
    WIDEST,
    Blocks,
    Fit,
    add_plot,
    varies,
)
from .findings import Findings, around

GYRO_SCALE_DOUBT = 0.03


def gyro_scale(gyro: Tally, blocks: Blocks) -> float | None:
    """What it reads for each unit of true turn, if the drive shows that."""
    read, design, usable = _gyro_rows(gyro, blocks)
    if usable.sum() < FEWEST_BLOCKS or not varies(design, usable):
        return None
    fit = Fit.of(design, read, usable)
    return (
        float(fit.coefficients[1]) if fit.half(np.eye(2)[1])[0] < WIDEST * abs(fit.coefficients[1]) else None
    )


def _gyro_rows(gyro: Tally, blocks: Blocks) -> tuple[FloatArray, FloatArray, BoolArray]:
    read = gyro.between(blocks.edges_s[:-1], blocks.edges_s[1:])[:, 0]
    design = np.column_stack([np.diff(blocks.edges_s), blocks.truth[:, 2]])
    return read, design, np.isfinite(read) & intact(design)


def measure_gyro(found: Findings, gyro: Tally, blocks: Blocks) -> None:
    read, design, usable = _gyro_rows(gyro, blocks)
    if usable.sum() < FEWEST_BLOCKS:
        found.warnings.append("The gyro and motion capture share too little time to tell its bias.")
        return
    if (scale := gyro_scale(gyro, blocks)) is None:
        fit = Fit.of(design[:, :1], read - design[:, 1], usable)
        turn_rad_s = design[usable, 1].sum() / design[usable, 0].sum()
        half = fit.half(np.ones(1))[0] + GYRO_SCALE_DOUBT * abs(turn_rad_s)
        read = read - design[:, 1]
        found.notes.append(
            f"This drive does not show the gyro's scale, which is taken as right to {GYRO_SCALE_DOUBT:.0%}."
        )
    elif not 0.7 < scale < 1.4:
        found.warnings.append(
            f"The gyro reads {scale:.3g} times the true turn, so its bias is left out. "
            "It should give rad/s about z, anticlockwise from above."
        )
        return
    else:
        fit = Fit.of(design, read, usable)
        half = fit.half(np.eye(2))[0]
    found.values.append(around("gyro_bias_rad_s", "Gyro bias", "rad/s", fit.coefficients[0], half))
    if scale is not None:
        found.values.append(
            around("gyro_scale", "Gyro reading over true turn", "", scale, fit.half(np.eye(2))[1])
        )
    add_plot(found, "Gyro", "rad/s", blocks, read, fit)
