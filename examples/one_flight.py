"""What vehicle flew, and which ensemble predicts it best: `python examples/one_flight.py [LOG]`."""

# %% A log, or else a simulated flight with a weak rotor.
import sys

from mirrorrig.ground import api, notebook

if sys.argv[1:] and not sys.argv[1].startswith("-"):
    run = notebook.load(sys.argv[1]).attrs["run"]
else:
    run = api.simulate("excitation", duration_s=6, inner_loop="k-theta", weak_rotor="rear-left")["run"]

flight = notebook.load(run)
print("Fastest roll, rad/s:", float(abs(flight["imu"].gyro.sel(xyz="x")).max()))

# %% Its parameters, as they were known at the end.
decoded = notebook.decode(run).isel(time=-1)
print("Motor lag, s (5%, median, 95%):", decoded.motor_time_constant.to_numpy())
rotors = decoded[[f"effectiveness_{number}" for number in (1, 2, 3, 4)]].sel(quantile=0.5).to_dataarray()
print("Weakest rotor:", rotors.idxmin().item())

# %% Two mirrors, scored 0.3 s ahead.
scores = notebook.compare(*(notebook.mirror(run, ensemble=each) for each in ("prior", "decoded")))
print(scores.error.sel(horizon=0.3).swap_dims(mirror="ensemble").to_pandas())
