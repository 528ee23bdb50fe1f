"""What the control process does for a rover."""
