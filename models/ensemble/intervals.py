"""The 90% interval, in which estimates, mirrors and rehearsals all state their doubt."""

INTERVAL = (0.05, 0.5, 0.95)  # its low edge, the median and its high edge, as quantiles
NORMAL_90 = 1.645  # its half-width for a normal distribution, in standard deviations
