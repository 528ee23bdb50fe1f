import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

from mirrorrig.ground import api
from mirrorrig.ground.jobs import cluster as clusters
from mirrorrig.ground.jobs.job import Job
from mirrorrig.ground.jobs.kept import Kept, networks_fingerprint
from mirrorrig.ground.jobs.tasks import DIED, Failed
from mirrorrig.ground.reports.exhibits import Estimate, Table
from mirrorrig.ground.studies.flight.cohort import load_networks
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.networks.network import SHIPPED


@pytest.fixture(scope="module")
def address():
    """A real scheduler and two worker processes, on loopback."""
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running.scheduler_address


def numbered(count):
    return {str(number): number for number in range(count)}


def dying_once(mark):
    def square(number):
        if number == 2 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if number == 3:
            raise InputError("three is bad")
        return number**2

    return square


def test_a_killed_worker_and_a_bad_item_cost_no_other_result(tmp_path, monkeypatch):
    monkeypatch.setenv("MIRRORRIG_CORES", "2")
    square = dying_once(tmp_path / "died")

    def work(number):
        return os.kill(os.getpid(), signal.SIGKILL) if number == 5 else square(number)

    with Job(str(tmp_path)) as job:
        assert job.map(work, numbered(7)) == [0, 1, 4, Failed("three is bad"), 16, DIED, 36]
    assert (tmp_path / "died").exists()


def test_busy_workers_end_with_a_killed_parent():
    script = """
import os, time
from mirrorrig.ground.jobs.processes import in_processes
list(in_processes({0: lambda: (os.kill(os.getppid(), 9), time.sleep(60))}, 1))
"""
    # Its output stays open for as long as any of them lives.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=50, check=False)
    assert ended.returncode == -signal.SIGKILL and b"Traceback" not in ended.stderr


def test_an_interrupted_sweep_of_forces_is_not_taken_up_for_other_forces(tmp_path, monkeypatch):
    store = tmp_path / "runs.zarr"
    run = api.simulate("excitation", duration_s=4.0, store=store)["run"]
    monkeypatch.setattr(Kept, "discard", lambda _: None)  # as if each were interrupted at its end
    weak, strong = (
        api.robustness(run, sigmas=[sigma], duration_s=0.5, store=store)["gaussian"][0]["peak_error_m"]
        for sigma in (0.01, 0.5)
    )
    assert strong["median"] > 2 * weak["median"]


def test_a_changed_card_is_read_anew_and_makes_another_job(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    before, card = networks_fingerprint(folder), load_networks(folder).policy.network.card
    card.model_copy(update={"motor_range": (-1.0, 1.0)}).write(folder / "policy.json")
    assert load_networks(folder).policy.network.card.motor_range == (-1.0, 1.0)
    assert networks_fingerprint(folder) != before


def test_a_job_gives_up_if_no_worker_lives_to_finish_anything(tmp_path, monkeypatch):
    monkeypatch.setenv("MIRRORRIG_CORES", "2")
    with pytest.raises(InputError, match="every worker process dies"), Job(str(tmp_path)) as job:
        job.map(os._exit, numbered(200))


def test_an_interrupted_job_does_only_what_is_left_and_a_finished_one_keeps_nothing(tmp_path):
    done = []

    def work(number):
        done.append(number)
        if done == [0, 1, 2]:
            raise KeyboardInterrupt
        return [number]

    def run(identity=str(tmp_path), **options):
        with Job(identity) as job:
            return job.map(work, numbered(4), apart=False, **options)

    with pytest.raises(KeyboardInterrupt):
        run()
    assert run(still_holds=lambda result: result != [0]) == [[0], [1], [2], [3]]
    assert done == [0, 1, 2, 0, 2, 3]
    run()
    assert done[6:] == [0, 1, 2, 3]


def test_what_is_kept_comes_back_as_it_was_and_a_damaged_file_is_only_done_again(tmp_path):
    kept = Kept(str(tmp_path))
    table = Table("t", "A table.", ["a"], [("list", Estimate(1.0, -np.inf, 2.0))])
    kept.write("task", {1: table, "array": np.arange(3, dtype=np.float32)})
    back = kept.read("task")
    assert back[1] == table and back["array"].dtype == np.float32 and back["array"].tolist() == [0, 1, 2]
    assert kept.read("another") is None and Kept("another job").read("task") is None
    (file,) = kept._folder.iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert kept.read("task") is None
    kept.discard()


def test_a_cluster_gives_the_results_of_this_machine_even_with_a_worker_killed(
    address, tmp_path, monkeypatch
):
    with Job(str(tmp_path), address) as job:
        assert job.map(dying_once(tmp_path / "died"), numbered(4)) == [0, 1, 4, Failed("three is bad")]

    monkeypatch.chdir(tmp_path)
    run = api.simulate("excitation", duration_s=4.0, store="runs.zarr")["run"]
    here, there = (
        api.robustness(run, sigmas=[0.05], duration_s=0.5, store="runs.zarr", cluster=each)
        for each in (None, address)
    )
    assert here == there

    here, there = (api.probe(vehicles=128, rounds=0, cluster=each) for each in (None, address))
    assert here == there and here["rounds"][0]["hard"] > 0


def test_a_cluster_analyzes_a_folder_into_this_machines_store(address, flights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    Path("logs/good").write_bytes(next(flights.rglob("eckart22")).read_bytes())
    Path("logs/bad.ulg").write_text("junk")
    there, here = (
        api.analyze("logs", store=store, cluster=each)
        for store, each in (("there.zarr", address), ("here.zarr", None))
    )
    assert there == here and [each["file"] for each in there["skipped"]] == ["bad.ulg"]
    assert api.runs(store="there.zarr")[0]["id"] == there["runs"][0]


def test_a_cluster_that_cannot_do_the_job_is_refused_with_the_cause(address, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"cannot see .*elsewhere"):
        Job("any", address, [tmp_path / "elsewhere"])
    with Job("any", address) as job:
        monkeypatch.setattr(clusters, "code_fingerprint", lambda: "of another release")
        job._cluster._checked.clear()  # as if they had joined since
        with pytest.raises(InputError, match="lacks this release"):
            job.map(abs, numbered(2))
    with pytest.raises(InputError, match="lacks this release"):
        Job("any", address)
    monkeypatch.setattr(clusters, "CONNECT_WITHIN_S", 0.2)
    with socket.socket() as nobody, pytest.raises(InputError, match="no Dask scheduler answers"):
        nobody.bind(("127.0.0.1", 0))
        Job("any", f"tcp://127.0.0.1:{nobody.getsockname()[1]}")
