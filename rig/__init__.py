"""Hardware, real and emulated."""
