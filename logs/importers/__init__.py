"""Flight logs, turned into recordings."""

from .formats import ImportedLog, find_logs, read_log

__all__ = ["ImportedLog", "find_logs", "read_log"]
