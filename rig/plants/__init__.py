"""Our simulator as the plant behind a real autopilot."""
