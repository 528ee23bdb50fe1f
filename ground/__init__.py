"""What a person touches: commands, the Python API and reports."""
