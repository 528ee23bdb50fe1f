"""`mirrorrig calibrate odometry`."""

import typer


def register(app: typer.Typer) -> None:
    pass
