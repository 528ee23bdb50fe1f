"""The flight paper's experiments, one a module."""
