"""What `everything.py` times: each feature as a command, and as the call that the command makes."""

from typing import Any, NamedTuple


class Case(NamedTuple):
    """Run in a copy of the inputs of its size."""

    command: str
    function: str
    arguments: dict[str, Any]
    in_station: bool = False


def either(case: Case) -> dict[str, Case]:
    return {"small": case, "large": case}


def simulating(seconds: int) -> Case:
    return Case(f"simulate --duration {seconds}", "simulate", {"duration_s": seconds})


def probing(vehicles: int) -> Case:
    return Case(f"probe --vehicles {vehicles} --rounds 1", "probe", {"vehicles": vehicles, "rounds": 1})


FEATURES: dict[str, dict[str, Case]] = {
    "runs": {"small": Case("runs", "runs", {})},
    "simulate": {"small": simulating(10), "large": simulating(100)},
    "import": either(Case("import flight.csv", "import_log", {"file": "flight.csv"})),
    "analyze": either(Case("analyze flight.csv", "analyze", {"file_or_run": "flight.csv"}, True)),
    "decode": either(Case("decode flight", "decode", {"run": "flight"})),
    "mirror": either(Case("mirror flight", "mirror", {"run": "flight"})),
    "compare": either(Case("compare mirror", "compare", {"mirror": "mirror"})),
    "report": either(Case("report flight", "report", {"run": "flight"}, True)),
    "export run": either(Case("export run flight", "export_run", {"run": "flight"})),
    "calibrate thrust": either(
        Case("calibrate thrust sweep.csv", "calibrate_thrust", {"file": "sweep.csv"}, True)
    ),
    "calibrate flight": either(
        Case("calibrate flight flight", "calibrate_flight", {"run_or_file": "flight"}, True)
    ),
    "rehearse": either(
        Case("rehearse lemniscate --run flight", "rehearse", {"trial": "lemniscate", "run": "flight"}, True)
    ),
    "robustness": either(Case("robustness flight", "robustness", {"run": "flight"}, True)),
    "tune": either(Case("tune flight", "tune", {"run": "flight"}, True)),
    "probe": {"small": probing(64), "large": probing(640)},
    "analyze a drive": either(Case("analyze drive", "analyze", {"file_or_run": "drive"}, True)),
    "calibrate odometry": either(
        Case("calibrate odometry drive", "calibrate_odometry", {"source": "drive"}, True)
    ),
    "export firmware": {"small": Case("export firmware --out c", "export_firmware", {"out": "c"})},
    "study flight": {"small": Case("study flight --quick", "study_flight", {"quick": True})},
    "study rover": {"small": Case("study rover --quick", "study_rover", {"quick": True})},
    "demo": {"small": Case("demo", "demo", {})},
}
