"""The ground station in a terminal. It shows and asks; `api` does the work."""
