"""The named gain sets, and the bounds that no tuned gain leaves."""

from ...quadrotor.settings import OuterGains

LOWEST = OuterGains(1.0, 0.4, 1.5, 0.4, 0.05, 0.06, 1.0)
HIGHEST = OuterGains(9.0, 1.5, 11.0, 1.5, 0.5, 1.5, 48.0)

# The best single set for unstressed vehicles, by the tuner's own cost. `study flight` checks that afresh.
BASELINE = OuterGains(5.09, 0.631, 7.33, 0.8, 0.137, 0.0989, 12.6)
NAIVE_FACTOR = 0.7


def naive_from(baseline: OuterGains) -> OuterGains:
    return baseline.replace(
        lateral_frequency=NAIVE_FACTOR * baseline.lateral_frequency,
        vertical_frequency=NAIVE_FACTOR * baseline.vertical_frequency,
    )


NAIVE = naive_from(BASELINE)

# What a trial may name. A tuned flight starts from Naive, and the online tuner takes it from there.
GAIN_SETS = {"default": OuterGains(), "naive": NAIVE, "baseline": BASELINE, "tuned": NAIVE}
