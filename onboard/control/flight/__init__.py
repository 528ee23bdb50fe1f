"""What the control process does for a quadrotor."""
