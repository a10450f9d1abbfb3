"""What reaches the terminal, and Ctrl-C while a kernel is at work."""

import os
import signal
import subprocess
import sys

import pytest

from fastbid.cli import main

# The oracle's kernel is replaced by one that says when it has begun, and never ends.
ENDLESS = """
import numba, numpy as np, fastbid
from fastbid.oracles import passes

@numba.njit("float64(float64)", nogil=True)
def spin(x):
    while x > 0.0:
        x = np.cos(x)
    return x

def endless(*arguments):
    print("begun", flush=True)
    spin(1.0)

passes.play_pass = endless
try:
    auctions = fastbid.Auctions(np.random.default_rng(0).random(10**6))
    fastbid.simulate("hedge:grid=2", auctions, oracle="piecewise:switches=100", threads=1)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_raises_and_python_exits_while_a_kernel_still_runs():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "begun\n"
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=60)[0].endswith("interrupted\n")
        finally:
            child.kill()
    assert child.returncode == 0


def test_a_code_page_without_greek_letters_ends_no_command():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "fastbid", "list"], env=environment, capture_output=True)
    assert done.returncode == 0 and rb"\u03c3" in done.stdout


def test_escape_sequences_in_a_study_are_spelled_out(tmp_path, capsys):
    study = tmp_path / "study.toml"
    study.write_text('policy = "hedge"\n[instance]\nname = "iid"\nT = 9\n[sweep]\ntails = ["\\u001b[2J"]\n')
    assert main(["run", str(study), "--dry-run"]) == 2
    message = capsys.readouterr().err
    assert "\x1b" not in message and r"\x1b[2J" in message
