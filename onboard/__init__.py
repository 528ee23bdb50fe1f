"""What runs beside the motors."""
