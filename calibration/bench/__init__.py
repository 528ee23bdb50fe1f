"""What a bench measures: thrust, lag, inertia and the IMU."""
