"""One parameter across every flight in the store: `python examples/many_flights.py`."""

# %% Two vehicles' flights, so that the store is not empty.
import xarray

from mirrorrig.ground import api, notebook

for vehicle in ("crazyflie21", "crazyflie21-brushless"):
    api.simulate("excitation", vehicle=vehicle, duration_s=6, inner_loop="k-theta")

# %% Each one's motor lag, with its 90% interval.
flights = notebook.runs("platform:quadrotor status:complete -kind:mirror")
lags = [notebook.decode(run).motor_time_constant.isel(time=-1, drop=True) for run in flights.run.to_numpy()]
print(xarray.concat(lags, flights.run).to_pandas())
