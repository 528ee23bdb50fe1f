"""What every platform shares: signals, frames, seeds and errors."""
