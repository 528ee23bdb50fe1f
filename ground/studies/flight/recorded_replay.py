"""Action replay on recorded runs."""

from collections.abc import Mapping, Sequence

from ....models.ensemble.action_replay import Actions, Estimators, replay
from ...reports.exhibits import Table
from ..results import Result, mean_of_repeats
from .conditions import SOURCES, Recorded, grouped
from .replay import (
    HOW_SCORED,
    LOADED_AFTER_S,
    SCORED_FROM_S,
    SCORED_S,
    TITLES,
    commands_figure,
    published_for,
    scores_of,
)


def replay_result(
    runs: Sequence[Recorded], actions: Mapping[str, Actions], estimators: Estimators, suffix: str
) -> Result:
    """Of one rig's runs, which all have `actions`. A path's flights are pooled: K_θ reads no outer gain."""
    rig, nature = runs[0].rig.name, runs[0].nature
    rows, cells, figures, findings = [], [], [], []
    for number, (path, flown) in enumerate(grouped(runs, lambda run: run.path.name).items(), 1):
        flights = [actions[run.id] for run in flown]
        replays = [
            {name: replay(each, belief) for name, belief in estimators.beliefs(each.latents, run.id).items()}
            for run, each in zip(flown, flights, strict=True)
        ]
        test = "payload" if "payload" in path else "lemniscate" if flown[0].speed_m_s else ""
        means = {
            name: {
                "rmse": mean_of_repeats(scores[:, 0], (0, 1)),
                "pcc": mean_of_repeats(scores[:, 1], (-1, 1)),
            }
            for name, scores in scores_of(flights, replays).items()
        }
        rows.append({"nature": nature, "rig": rig, "path": path, "runs": [run.id for run in flown]} | means)
        cells += [
            [path, len(flown), TITLES[name], *each.values(), *published_for(test, name)]
            for name, each in means.items()
        ]
        caption = f"{path}: flown and replayed motor commands, in {flown[0].id}."
        figures.append(commands_figure(f"replay-commands{suffix}-{number}", caption, flights[0], replays[0]))
        findings.append(
            f"{path}: RMSE {means['flow']['rmse'].value:.3f}, PCC {means['flow']['pcc'].value:.3f}"
        )
    return Result(
        f"replay{suffix}",
        f"Action replay: {rig}, {nature}",
        f"Each flight is scored for {SCORED_S:g} s, from {SCORED_FROM_S:g} s into its trial or from "
        f"{LOADED_AFTER_S:g} s before a payload. {HOW_SCORED} The published figures are against the learned "
        "inner loop. A stock one has other gains than K_θ, so it agrees less whatever θ is.",
        {"rows": rows},
        [
            Table(
                f"replay{suffix}",
                f"Action replay of {rig}: means over flights.",
                ["Path", "Flights", "θ from", "RMSE", "PCC", "Published RMSE", "Published PCC"],
                cells,
            )
        ],
        figures,
        [f"With the flow's θ. {'; '.join(findings)}."],
        SOURCES[nature],
    )
