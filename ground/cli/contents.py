"""How `--help` lists the commands: by job, with no summary cut short."""

from typing import Any

from typer.core import TyperGroup

# Each summary fits one line of an 80-column terminal. A command's own help says the rest.
JOBS = {
    "Start": {
        "demo": "Fly and analyze an emulated quadrotor with a weak rotor.",
    },
    "Understand a flight or a drive": {
        "analyze": "Do the next five steps, for a log, a folder of logs or a run.",
        "import": "Put logs into the store.",
        "decode": "Tell a quadrotor's 19 parameters from its motors and IMU.",
        "mirror": "Simulate an ensemble of models beside a run.",
        "compare": "Score a mirror against the run that it imitates.",
        "report": "Write one HTML file about a run, or about several.",
    },
    "Set up a vehicle": {
        "scan": "Look for Crazyflies and USB serial ports.",
        "init": "Write a vehicle file and a lab file from what it reports.",
        "doctor": "Check drivers, firmware settings, rates and motion capture.",
        "calibrate": "Measure it, and put the values into its file.",
    },
    "Fly or drive": {
        "rehearse": "Fly a trial on a quadrotor's models, and say go or no-go.",
        "fly": "Fly or drive a trial, record it, and mirror it.",
        "score": "Score a flight against its rehearsal.",
        "tune": "Find better gains from a flight, and write a trial with them.",
        "robustness": "Predict how a quadrotor stands up to forces.",
    },
    "Work without a vehicle": {
        "emulate": "Run an emulated vehicle behind its real wire protocol.",
        "simulate": "Simulate a quadrotor's flight, and store it.",
        "hil": "Be the simulated vehicle behind a real PX4 or ArduPilot.",
    },
    "Keep runs": {
        "runs": "List or search the runs in the store.",
        "note": "Add a remark to a finished run.",
        "fetch": "Move runs here from a companion computer.",
        "export": "Write out a run, the policy as C, or a companion's bundle.",
    },
    "Research": {
        "study": "Repeat the flight paper's or the rover paper's experiments.",
        "train": "Train the policy, the decoder or the rover's observers.",
        "probe": "Find vehicles that the policy flies badly.",
    },
    "Started by other commands": {
        "onboard": "The control process, here or over ssh.",
    },
}


class ByJob(TyperGroup):
    """Typer groups commands only through rich, whose import would slow `--help` down."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(name) for summaries in JOBS.values() for name in summaries)
        for job, summaries in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


class InFull(TyperGroup):
    """Gives each command's whole first paragraph."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, (command.help or "").split("\n\n")[0]) for name, command in self.commands.items()]
            )
