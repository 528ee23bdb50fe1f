"""Flight logs, turned into recordings."""
