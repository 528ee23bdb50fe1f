"""The policy and its adapter as C, and the Crazyflie controller that flies them."""
