"""The differential-drive rover: its physics, controller, vehicle files and observers."""
