"""What measures a vehicle."""
