"""The shipped observers and their cards."""
