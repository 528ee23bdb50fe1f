"""The advisor process, which the control loop never waits for."""
