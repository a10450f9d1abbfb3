"""Other executors, and a real Dask cluster on loopback, give a local run's numbers."""

import contextlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import psutil
import pytest

import fastbid
from tests.studies import datasets, run, start, wait_for, waiting_processes, write_gated_study


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """Its modules are on no worker's path."""
    study = write_gated_study(tmp_path_factory.mktemp("gated"))
    return study, datasets(run(fastbid.Study.from_file(study), study.with_name("local.h5")).path)


NOTEBOOK = """
import numba, numpy as np, fastbid

MARGIN = 0.01

class Compiled(fastbid.CustomPolicy):
    def start(self, setting):
        return np.zeros(1)

    @staticmethod
    @numba.njit
    def bid(state, value, hint, sigma):
        return hint + MARGIN

study = fastbid.Study(
    instance=lambda generator, T: {"price": generator.random(T), "hint": 0.5},
    sweep={"T": [20, 30]},
    policies={"own": Compiled(), "more": fastbid.Hedge(experts=lambda value, hint, sigma: hint - MARGIN)},
    oracle="constant",
    trials=2,
)
"""


@pytest.mark.parametrize("kind", ["threads", "spawn"])
def test_any_executor_runs_modules_and_notebook_code(gated, tmp_path, kind):
    exec(NOTEBOOK, cells := {"__name__": "__main__"})
    spawning = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) if kind == "threads" else ProcessPoolExecutor(1, spawning) as executor:
        run(fastbid.Study.from_file(gated[0]), tmp_path / "out.h5", executor=executor)
        run(cells["study"], tmp_path / "notebook.h5", executor=executor)
    assert datasets(tmp_path / "out.h5") == gated[1]
    assert datasets(tmp_path / "notebook.h5") == datasets(run(cells["study"], tmp_path / "local.h5").path)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_worker_keeps_neither_the_lock_nor_the_signals(gated, tmp_path):
    script = (
        "import concurrent.futures as cf, multiprocessing as mp, sys, fastbid\n"
        "pool = cf.ProcessPoolExecutor(1, mp.get_context('fork'))\n"
        "fastbid.run(fastbid.Study.from_file(sys.argv[1]), sys.argv[2], executor=pool)"
    )
    command = [sys.executable, "-c", script, gated[0], tmp_path / "out.h5"]
    with subprocess.Popen(command, env=os.environ | {"GATE": str(tmp_path)}) as writer:
        try:
            worker = psutil.Process(wait_for(lambda: waiting_processes(tmp_path), writer)[0])
        finally:
            writer.kill()

    def has_ended():
        with contextlib.suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    try:
        run(fastbid.Study.from_file(gated[0]), tmp_path / "out.h5")
        assert datasets(tmp_path / "out.h5") == gated[1]
        assert not has_ended()
        worker.send_signal(signal.SIGTERM)
        wait_for(has_ended)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.kill()


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and process, and two worker processes, each in an empty folder of its own."""
    pytest.importorskip("distributed")
    processes = []

    def launch(role, *arguments):
        folder = tmp_path / f"{role}-{len(processes)}"
        folder.mkdir()
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *loopback]
        environment = os.environ | {"GATE": str(tmp_path), "DASK_TEMPORARY_DIRECTORY": str(folder)}
        with open(folder / "log", "w") as log:
            processes.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=log))
        return processes[-1]

    def address():
        with contextlib.suppress(OSError, ValueError):
            return json.loads((tmp_path / "scheduler.json").read_text())["address"]

    try:
        scheduler = launch("scheduler", "--port", "0", "--scheduler-file", tmp_path / "scheduler.json")
        wait_for(address, scheduler)
        workers = [launch("worker", address(), "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_for(
            lambda: (tmp_path / "scheduler-0" / "log").read_text().count("Register worker") == 2, *processes
        )
        yield address(), scheduler, workers
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_with_a_worker_killed_midway_and_then_the_scheduler(gated, cluster, tmp_path):
    address, scheduler, workers = cluster
    for process in (scheduler, *workers):
        assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}

    @contextlib.contextmanager
    def held(output):
        with start("run", gated[0], "-o", tmp_path / output, "--scheduler", address) as client:
            try:
                yield client, wait_for(lambda: waiting_processes(tmp_path), client)[0]
            finally:
                client.kill()

    with held("out.h5") as (client, busy):
        next(worker for worker in workers if worker.pid == busy).kill()
        (tmp_path / "open").touch()
        _, errors = client.communicate(timeout=300)
        assert client.returncode == 0, errors
    assert datasets(tmp_path / "out.h5") == gated[1]

    for path in (tmp_path / "open", *tmp_path.glob("waiting-*")):
        path.unlink()
    with held("cut.h5") as (client, _):
        scheduler.kill()
        _, errors = client.communicate(timeout=300)
        assert client.returncode == 2 and "the same command goes on" in errors, errors
    run(fastbid.Study.from_file(gated[0]), tmp_path / "cut.h5")
    assert datasets(tmp_path / "cut.h5") == gated[1]
