"""Flight logs, turned into recordings."""

from .formats import ImportedLog, read_log

__all__ = ["ImportedLog", "read_log"]
