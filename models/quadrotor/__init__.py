"""The quadrotor: physics, controllers, the simulator and vehicle files."""
