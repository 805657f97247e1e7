"""Whole searches with --device cuda."""

import sys
from types import SimpleNamespace

import pytest

import unsweep
from unsweep.errors import InputError
from unsweep.simulation import Burst, Interference, Pulsar

SOURCES = (
    Pulsar(0.7145, dm=57, snr=25, width_s=0.01),
    Pulsar(0.0051873, dm=43, snr=25, width_s=0.0006, accel_m_s2=15_000),
    Burst(5.3, dm=150, snr=14, width_s=0.002),
)


def assert_same(candidates, expected):
    assert len(candidates) == len(expected) > 0
    for got, wanted in zip(candidates, expected, strict=True):
        assert (got.kind, got.searches) == (wanted.kind, wanted.searches)
        assert got.snr == pytest.approx(wanted.snr, rel=0.01)
        for name, error in (
            ("dm", "dm_err"),
            ("period_s", "period_err_s"),
            ("time_s", "time_err_s"),
        ):
            difference = (getattr(got, name) or 0) - (getattr(wanted, name) or 0)
            assert abs(difference) <= (getattr(wanted, error) or 0)


@pytest.mark.usefixtures("cupy")
@pytest.mark.parametrize(
    "options",
    [
        {"accel_max": 20_000, "threads": 4},
        {"searches": "pulse"},
        {"searches": "ffa", "threads": 2},
        {"searches": "fft", "period_max": 0.5},
    ],
)
def test_the_candidates_are_those_of_the_cpu(beam, found, options):
    observation = beam(*SOURCES, interference=Interference.typical(), nsamples=30_011)
    assert_same(found(observation, device="cuda", **options), found(observation, **options))


@pytest.mark.usefixtures("cupy")
def test_channels_too_large_for_the_gpu_are_summed_on_the_cpu(beam, found, monkeypatch):
    monkeypatch.setattr("unsweep.gpu.dedispersion.GpuCube.nbytes", lambda *_: 1 << 60)
    observation = beam(*SOURCES)
    assert_same(found(observation, device="cuda"), found(observation))


@pytest.mark.usefixtures("cupy")
def test_one_series_is_searched(beam):
    observation = beam(Pulsar(0.3141, dm=0, snr=20, width_s=0.01), nchans=1)
    cuda, cpu = (unsweep.search(observation, device=device) for device in ("cuda", "cpu"))
    assert_same(cuda.beams[0].candidates[:1], cpu.beams[0].candidates[:1])


def test_a_full_gpu_is_an_error_of_one_line(cupy, beam, found):
    pool = cupy.get_default_memory_pool()
    pool.set_limit(1 << 20)
    try:
        with pytest.raises(InputError, match="more GPU memory than is free"):
            found(beam(), device="cuda", threads=2)
    finally:
        pool.set_limit(0)


def _no_driver():
    raise RuntimeError("cudaErrorNoDevice")


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        (None, "needs CuPy"),
        (SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=_no_driver)), "GPU.*NoDevice"),
    ],
)
def test_without_a_gpu_nothing_is_cleaned(beam, monkeypatch, library, cause):
    monkeypatch.setitem(sys.modules, "cupy.cuda", library)
    monkeypatch.setattr("unsweep.pipeline.beam.prepare", pytest.fail)
    with pytest.raises(InputError, match=cause):
        unsweep.search(beam(), device="cuda")
