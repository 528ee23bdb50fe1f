"""Talking to autopilots and to motion capture."""
