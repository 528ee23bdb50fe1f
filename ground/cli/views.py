"""Results as people read them in a terminal."""

import json
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from ...models.core.words import counted
from .layout import Result, labelled, listed, table
from .output import printable

QUANTITY_HEADINGS = {
    "position": "position m",
    "velocity": "velocity m/s",
    "attitude": "attitude rad",
    "rate": "rate rad/s",
}


def _source_of(mirror: Result) -> str:
    if mirror["uses_own_past"]:
        return "this run's own past"
    count = len(mirror["fit_on"])
    return counted(count, "other run") if count else "no run"


def simulated(result: Result) -> RenderableType:
    return labelled([("Run", result["run"]), ("Tracking RMSE", f"{result['position_rmse_m']:.3f} m")])


def runs(found: Sequence[Result]) -> RenderableType:
    if not found:
        return Text("No runs yet. Try `mirrorrig demo`, or `mirrorrig analyze FILE`.")
    rows = [
        (
            run["id"],
            run["kind"] and run["kind"] + ", emulated" * bool(run["emulated"]),
            run["status"],
            run["duration_s"],
            run["parent"] or run["vehicle_id"],
        )
        for run in found
    ]
    return table(("id", "kind", "status", "s", "vehicle, or parent"), rows)


def decoded(result: Result) -> RenderableType:
    rows = [
        (
            name,
            each["median"],
            f"{each['low']:.3g} to {each['high']:.3g}",
            each["nominal"],
            each["units"],
            each["source"],
        )
        for name, each in result["parameters"].items()
    ]
    head: list[tuple[str, object]] = [
        ("Run", result["run"]),
        ("Ensemble", f"{result['ensemble']}, from motor {result['motors']}s and the IMU"),
    ]
    if result["outside_training_range"]:
        head.append(("Warning", "Outside the decoder's training range. Do not trust these numbers."))
    return Group(
        labelled(head), "", table(("parameter", "median", "90% interval", "file", "units", "source"), rows)
    )


def mirrored(result: Result) -> RenderableType:
    how = "{mode}, {horizon_s:g} s ahead, restarted every {update_interval_s:g} s".format_map(result)
    return labelled(
        [
            ("Mirror", result["run"]),
            ("Of", result["parent"]),
            ("Ensemble", f"{result['ensemble']}, having seen {_source_of(result)}"),
            ("Prediction", how),
        ]
    )


def compared(result: Result) -> RenderableType:
    measures = {
        "error": "error",
        "hold_error": "error of holding",
        "coverage_90": "90% coverage",
        "half_width": "band half-width",
        "rmse": "RMSE per axis",
    }
    rows = [
        (label, *(result[measure][name] for name in QUANTITY_HEADINGS)) for measure, label in measures.items()
    ]
    windows = f"{result['windows']} windows scored, {result['windows_left_out']} left out for gaps or rest"
    return Group(
        mirrored(result),
        "",
        table((f"at {result['horizon_s']:g} s", *QUANTITY_HEADINGS.values()), rows),
        "",
        windows,
        "To choose between mirrors, go by {quantity} error {horizon_s:g} s ahead: {error:.3g}".format_map(
            result["ranking"]
        ),
    )


def reported(result: Result) -> RenderableType:
    verdict = result["verdict"]
    said = [
        ("Vehicle", verdict["vehicle"]),
        ("Mirror", verdict["prediction"]),
        *listed("Look at", verdict["findings"] or ["Nothing looks wrong."]),
        *listed("Next time", verdict["next_time"]),
    ]
    return Group(labelled([("Run", result["run"]), *said]), "", written_to(result))


def written_to(result: Result) -> Text:
    """Not in a table, which would break a long path over lines."""
    lines = [f"Report: {result['report']}"]
    if files := result.get("figures"):
        lines.append(f"Figures: {len(files)} files in {files[0].rpartition('/')[0]}")
    return Text(printable("\n".join(lines)), overflow="ignore", no_wrap=True)


def analyzed(result: Result) -> RenderableType:
    if "run" not in result:
        parts = [
            Group(Text(printable(each["file"]), style="bold"), analyzed(each), "")
            for each in result["analyzed"]
        ]
        written = sum(bool(each["report"]) for each in result["analyzed"])
        count = f"{written} of {len(parts) + len(result['skipped'])} logs"
        skipped = listed("Skipped", [each["why"] for each in result["skipped"]])
        return Group(*parts, labelled([("Reports", count), *skipped]))
    if result["stopped"]:
        return labelled(
            [
                ("Run", f"{result['run']} is stored"),
                ("Stopped", result["stopped"].removeprefix(f"{result['run']}: ")),
                *listed("Next time", [each["message"] for each in result["log_next_time"]]),
            ]
        )
    return reported(result)


def trained(result: Result) -> RenderableType:
    scores = json.dumps(result["scores"]) if "flying_share" in result["scores"] else "in the cards"
    return labelled(
        [
            ("Written to", result["out"]),
            ("Took", f"{result['wall_time_s']} s on {result['device']}"),
            ("Scores", scores),
        ]
    )


def flown(result: Result) -> RenderableType:
    rows = [
        (
            each["run"],
            each["status"],
            each["position_rmse_m"],
            ", ".join(f"{key} = {value}" for key, value in each["swept"].items()),
        )
        for each in result["flights"]
    ]
    ended = [("Why", reason) for reason in result["reasons"]] + [("Stopped", result["stopped"])] * bool(
        result.get("stopped")
    )
    if passed_over := [
        f"{count} {kind.replace('_', ' ')}"
        for kind, count in (result.get("bad_input") or {}).items()
        if count
    ]:
        ended.append(("Passed over", ", ".join(passed_over)))
    if result["next_flight"] and result["planned_flights"] > 1:
        ended.append(("To carry on", f"add --from-flight {result['next_flight']}"))
    if not result["stop_confirmed"]:
        ended.append(
            ("WARNING", "The vehicle has not confirmed that its motors stopped. Approach it with care.")
        )
    headings = ("run", "status", "position RMSE, m") + ("swept",) * any(row[-1] for row in rows)
    parts = [
        table(headings, [row[: len(headings)] for row in rows]),
        *([labelled(ended)] if ended else []),
    ]
    return Group(*parts, *(["", reported(result)] if result["report"] else []))


def initialised(result: Result) -> RenderableType:
    autopilot, name = result["autopilot"], result["name"]
    steps = [] if result["complete"] else [f"Fill in {result['to_fill_in']} in {result['vehicle']}."]
    steps += [
        f"mirrorrig doctor --link {name}" + " --fix" * bool(result["wrong_settings"]),
        f"mirrorrig fly {result['first_trial']} --link {name}",
    ]
    found = f"{autopilot['kind']}, {autopilot['firmware']}" + ", emulated" * (
        autopilot["emulator_port"] is not None
    )
    return labelled(
        [("Found", found), *listed("Wrote", [result["vehicle"], result["lab"]]), *listed("Next", steps)]
    )


def doctored(result: Result) -> RenderableType:
    changed = [
        ("set", f"{each['name']} from {each['actual']:g} to {each['needed']:g}")
        for each in result["changed_settings"]
    ]
    return labelled(
        changed
        + [
            ("ok", each["name"]) if each["ok"] else ("FAIL", f"{each['name']}: {each['problem']}")
            for each in result["checks"]
        ]
    )
