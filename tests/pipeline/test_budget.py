import os

from unsweep.pipeline.budget import share_out
from unsweep.settings import Settings
from unsweep.simulation import make_header


def test_threads_keep_to_a_schedulers_allocation(monkeypatch):
    header, settings = make_header(nsamples=2**16), Settings(memory=64)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert share_out(header, settings).threads == 8
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert share_out(header, settings).threads == 3
