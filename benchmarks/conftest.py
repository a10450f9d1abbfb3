"""Holds the process to one core, before JAX sizes its thread pool."""

import os

import pytest

CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, {min(CORES)})


@pytest.fixture
def all_cores():
    """Threads and processes that this test starts may use every core."""
    os.sched_setaffinity(0, CORES)
    yield
    os.sched_setaffinity(0, {min(CORES)})
