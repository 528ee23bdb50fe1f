"""Every feature through each interface, and then the peers: `make benchmark`, which takes half an hour.

    python benchmarks/everything.py [FEATURE_OR_SCRIPT ...] [--no-cold]

Times are on the wall, each in a new copy of the inputs. `Cold` is the command with nothing compiled.
`Library` is a second call in one process. `Station` is the background job that the station's key starts.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from features import FEATURES, Case
from measuring import COMMAND, Measured, measure

HERE = Path(__file__).parent
SCRIPTS = {
    "station": [["station.py", "start"], ["station.py", "runs"]],
    "season": [["season.py"]],
    "peers": [
        ["simulator.py"],
        ["peers.py"],
        ["importing.py", "--minutes", "10", "--kinds", "ulg", "bin", "tlog"],
    ],
}
TIMED = """
import json, os, shutil, sys, time
from mirrorrig.ground import api
from mirrorrig.ground.api.common.background import Call

interface, function, arguments = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
if interface == "library":
    shutil.copytree(".", "../second")
    getattr(api, function)(**arguments)
    os.chdir("../second")
started_s = time.perf_counter()
getattr(api, function)(**arguments) if interface == "library" else Call(function, arguments).result()
print(time.perf_counter() - started_s)
"""


def in_a_copy(inputs: Path, words: list[str | Path], cold: bool = False) -> Measured:
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(inputs, Path(scratch, "first"))
        return measure(words, folder, {"XDG_CACHE_HOME": f"{scratch}/cache"} if cold else None)


def row(case: Case, inputs: Path, with_cold: bool) -> list[str]:
    def called(interface: str) -> str:
        words = [sys.executable, "-c", TIMED, interface, case.function, json.dumps(case.arguments)]
        return f"{float(in_a_copy(inputs, words).printed.split()[-1]):.2f}"

    command = [COMMAND, *case.command.split(), "--json"]
    library, warm = called("library"), in_a_copy(inputs, command)  # the first call there compiles
    cold = f"{in_a_copy(inputs, command, cold=True).seconds:.1f}" if with_cold else ""
    return [
        library,
        f"{warm.seconds:.2f}",
        called("station") if case.in_station else "",
        cold,
        f"{warm.peak_mb:.0f}",
    ]


def time_features(names: list[str], with_cold: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch)
        subprocess.run([sys.executable, HERE / "inputs.py", inputs], check=True)
        print(f"`--help`: {min(measure([COMMAND, '--help'], inputs).seconds for _ in range(5)):.2f} s\n")
        print(
            "| Feature | Input | Library, s | Command, s | Station, s | Cold, s | Peak, MB |\n"
            + "|---" * 7
            + "|"
        )
        for name in names:
            for size, case in FEATURES[name].items():
                cells = row(case, inputs / size, with_cold and size == "small")
                print(f"| {' | '.join([name, size, *cells])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("only", nargs="*", metavar="NAME", help=", ".join([*FEATURES, *SCRIPTS]))
    parser.add_argument("--no-cold", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.only) - {*FEATURES, *SCRIPTS}:
        parser.error(f"no {', '.join(unknown)}. --help lists them.")
    chosen = given.only or [*FEATURES, *SCRIPTS]
    if features := [name for name in chosen if name in FEATURES]:
        time_features(features, not given.no_cold)
    for script, *words in (each for name in chosen for each in SCRIPTS.get(name, ())):
        print(f"\n## {' '.join([script, *words])}\n", flush=True)
        if subprocess.run([sys.executable, HERE / script, *words], check=False).returncode:
            print("It did not run to its end.")


if __name__ == "__main__":
    main()
