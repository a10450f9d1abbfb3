"""Real processes that are killed, stopped or out of disk go on to the numbers of an unbroken run."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fastbid
from fastbid.cli import main
from tests.studies import (
    STUDY,
    count_computed,
    datasets,
    run,
    small,
    start,
    stored_rows,
    wait_for,
    waiting_processes,
    write_gated_study,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


@pytest.mark.parametrize(
    ("job", "number", "stride"),
    [
        ("fresh", signal.SIGKILL, 1),
        ("redo", signal.SIGKILL, 1),
        ("fresh", signal.SIGTERM, 5),
        ("redo", signal.SIGINT, 5),
    ],
)
def test_a_signal_at_every_step_on_disk(tmp_path, monkeypatch, job, number, stride):
    before = tmp_path / "before"
    before.mkdir()
    command = ["run", "study.toml", "-o", "out.h5", "--threads", "1", "--trials", "2"]
    (before / "study.toml").write_text(STUDY)
    if job == "redo":  # which also extends the file
        run(small(trials=1), before / "out.h5")
        (before / "study.toml").write_text(STUDY.replace("grid = 16", "grid = 8"))
        command += ["--redo", "hedge"]
    script = [sys.executable, Path(__file__).with_name("interrupter.py"), int(number), stride, tmp_path]
    done = subprocess.run([*map(str, script), *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *codes, _ = json.loads(done.stdout.splitlines()[-1])
    assert len(codes) * stride >= 20
    assert set(codes) == {-number if number == signal.SIGKILL else 128 + number}
    if number != signal.SIGKILL:
        assert done.stderr.count("the same command goes on") == len(codes)
    assert "Traceback" not in done.stderr

    unbroken, kept = fastbid.load(tmp_path / "unbroken" / "out.h5"), set()
    for folder in (tmp_path / str(index) for index in range(len(codes))):
        monkeypatch.chdir(folder)
        output = folder / "out.h5"
        if output.exists():
            table = fastbid.load(output).table()
            assert job == "fresh" or not len(table) or table["grid"].nunique() == 1
            kept.add(len(table))
        assert main(command) == 0
        assert fastbid.load(output).table().equals(unbroken.table())
        if job == "fresh":
            assert datasets(output) == datasets(unbroken.path)
        assert sorted(os.listdir(folder)) == ["out.h5", "study.toml"]
    assert len(kept) >= 3 and 4 in kept


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    study = write_gated_study(tmp_path_factory.mktemp("gated"))
    return study, run(fastbid.Study.from_file(study), study.with_name("unbroken.h5"))


@pytest.fixture
def held_run(gated, tmp_path):
    """A run that has computed its two longer cells, and hangs in a user's code in the last."""
    process = start("run", gated[0], "-o", tmp_path / "out.h5", "--threads", 1, gate=tmp_path)
    wait_for(lambda: waiting_processes(tmp_path), process)
    yield process
    process.kill()
    process.communicate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_waits_for_no_trial_and_keeps_the_finished(gated, held_run, tmp_path, monkeypatch, number):
    held_run.send_signal(number)
    _, errors = held_run.communicate(timeout=60)
    assert held_run.returncode == 128 + number
    assert "the same command goes on" in errors and "Traceback" not in errors
    stored = stored_rows(tmp_path / "out.h5")
    assert stored >= 8

    computed = count_computed(monkeypatch)
    run(fastbid.Study.from_file(gated[0]), tmp_path / "out.h5")
    assert len(computed) == 24 - stored
    assert datasets(tmp_path / "out.h5") == datasets(gated[1].path)


def test_readers_and_a_second_writer_during_a_run(gated, held_run, tmp_path, capsys):
    output = tmp_path / "out.h5"
    wait_for(lambda: stored_rows(output) == 16, held_run)
    assert main(["show", str(output)]) == 0
    assert "unfinished: 16 of 24" in capsys.readouterr().out
    assert main(["export", str(output)]) == 0
    exported = capsys.readouterr()
    assert len(exported.out.splitlines()) == 17 and "unfinished" in exported.err
    assert main(["fit", str(output)]) == 0
    for flags in ([], ["--overwrite"]):
        assert main(["run", str(gated[0]), "-o", str(output), *flags]) == 2
        assert "another run is writing" in capsys.readouterr().err

    early = fastbid.load(output)
    (tmp_path / "open").touch()
    assert held_run.wait(timeout=120) == 0
    assert datasets(output) == datasets(gated[1].path)
    # Its parts are gone by now, and it finds their rows in the finished file.
    assert early.stored_trace("hedge", T=2000).equals(gated[1].stored_trace("hedge", T=2000))


def test_reading_all_the_while_parts_come_and_go(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.replace("trials = 4", "trials = 20"))
    eager = "import sys, tests.interrupter as eager; sys.exit(eager.main(sys.argv[1:]))"
    output, counts = tmp_path / "out.h5", []
    command = [sys.executable, "-c", eager, "run", tmp_path / "study.toml", "-o", output]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as process:
        wait_for(output.exists, process)
        while process.poll() is None:
            results = fastbid.load(output)
            counts.append(len(results.table()))
            results.curves(T=300)
    assert process.returncode == 0
    assert counts == sorted(counts)
    assert datasets(output) == datasets(run(small(trials=20), tmp_path / "unbroken.h5").path)


@pytest.mark.parametrize(
    ("T", "limit", "kept"),
    [(300, 0, 0), (30_000, 8_500_000, 4), (100_000, 8_500_000, 0)],
    ids=["at the start", "in the final write", "in a trace"],
)
def test_a_full_disk(tmp_path, T, limit, kept):
    study, output = tmp_path / "study.toml", tmp_path / "out.h5"
    study.write_text('traces = "all"' + STUDY.replace("[40, 300]", f"[{T}]"))
    unbroken = run(fastbid.Study.from_file(study), tmp_path / "unbroken.h5")
    limited = (
        "import resource, sys, tests.interrupter as eager\n"
        "eager.writer._SMALL_PARTS = 64\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))\n"
        "sys.exit(eager.main(sys.argv[1:]))"
    )
    command = [sys.executable, "-B", "-c", limited, "run", study, "-o", output]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 2
    assert "Make room" in done.stderr and "the same command goes on" in done.stderr
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr
    assert stored_rows(output) == kept
    assert not list(tmp_path.rglob("*.draft"))
    run(fastbid.Study.from_file(study), output)
    assert datasets(output) == datasets(unbroken.path)


def test_ctrl_c_in_python_raises_and_frees_the_output(tmp_path, request):
    # Tests that run in the background start with Ctrl-C ignored.
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former))
    presses = [signal.SIGINT]

    class Pressing(fastbid.CustomPolicy):
        def start(self, setting):
            if presses:
                os.kill(os.getpid(), presses.pop())

        def bid(self, state, value, hint, sigma):
            return hint

    handler, study = signal.getsignal(signal.SIGINT), small(policies=[Pressing()])
    with pytest.raises(KeyboardInterrupt, match="the same call goes on"):
        run(study, tmp_path / "out.h5", threads=1)
    assert signal.getsignal(signal.SIGINT) is handler
    assert run(study, tmp_path / "out.h5", overwrite=True).complete
