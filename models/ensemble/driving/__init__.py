"""Recorded rover runs: as drives for observers, and under mirrors of their odometry."""
