"""Results that look like a search's, made with NumPy alone."""

from types import SimpleNamespace

import numpy as np
import pytest

from unsweep.candidates import EVENT_DTYPE, BeamResult, Candidate, Cutout, Fold, MaskSummary
from unsweep.observation import Header

SUBBAND_MHZ = np.linspace(1495, 1205, 32)


def make_pulses(rng, count, dm, dm_spread):
    pulses = np.zeros(count, EVENT_DTYPE)
    pulses["time_s"] = np.sort(rng.uniform(0, 67, count))
    pulses["dm"] = np.abs(rng.normal(dm, dm_spread, count))
    pulses["snr"] = 6 + rng.exponential(1.5, count)
    pulses["width_s"] = 0.004
    return pulses


def make_pulsar(snr=25.0, dm=56.7, period_s=0.7145197, **changes):
    rng = np.random.default_rng(int(snr * 100))
    shape = np.exp(-0.5 * ((np.arange(128) - 20) / 2) ** 2)
    cube = rng.normal(size=(32, 32, 128)) + shape * snr / 32 / np.linalg.norm(shape)
    cube[:, 9] = 0  # a masked sub-band
    dm_trials = np.linspace(0, 2 * dm, 65)
    fold = Fold(
        period_s=period_s,
        dm=dm,
        duration_s=67.1,
        profile=cube.sum((0, 1)).astype("f4"),
        time_phase=cube.sum(1).astype("f4"),
        freq_phase=cube.sum(0).astype("f4"),
        subband_mhz=SUBBAND_MHZ,
        dm_trials=dm_trials,
        dm_snr=snr / (1 + ((dm_trials - dm) / 12) ** 2) ** 0.3 + rng.normal(0, 0.15, 65),
    )
    values = {
        "score": 1 / (1 + np.exp(8 - min(snr, 30))),
        "sigma": snr - 4,
        "dm_err": 0.83,
        "period_err_s": 2.1e-5,
        "width_s": period_s / 27,
        "mjd": 60310.123456789012,
        "searches": "fft",
        "fold": fold,
    }
    return Candidate(kind="periodic", snr=snr, dm=dm, period_s=period_s, **values | changes)


def make_burst(snr=18.0, dm=474.8, time_s=20.03, **changes):
    rng = np.random.default_rng(1)
    offsets = np.arange(128) - 63.5
    pulse = np.exp(-0.5 * (offsets / 1.2) ** 2)
    waterfall = rng.normal(size=(32, 128)) + pulse * snr / 32**0.5 / np.linalg.norm(pulse)
    errors = np.linspace(-40, 40, 64)
    shifts = np.outer(errors, np.linspace(0, 1, 32)).round().astype(int)
    dm_time = [sum(map(np.roll, waterfall, -row)) / 32**0.5 for row in shifts]
    cutout = Cutout(
        start_s=time_s - 0.064,
        step_s=0.001,
        waterfall=waterfall.astype("f4"),
        subband_mhz=SUBBAND_MHZ,
        dm_time=np.array(dm_time, "f4"),
        dm_trials=dm + errors,
    )
    values = {"score": 0.98, "dm_err": 1.2, "width_s": 0.0028, "npulses": 1, "cutout": cutout}
    return Candidate(kind="burst", snr=snr, dm=dm, time_s=time_s, **values | changes)


def make_beam(name="beam01.fil", source_name="G031.2+0.4", **changes):
    rng = np.random.default_rng(2)
    masked = rng.random((64, 1024)) < 0.003
    masked[:, 280:320] = masked[:, 700] = masked[20:24, 500:640] = True
    bandpass = 100 * np.sin(np.linspace(0.15, 3, 1024)) ** 0.3 + rng.normal(0, 0.5, 1024)
    own = make_pulses(rng, 60, 56.7, 1.5)
    burst = np.array([(20.03, 474.8, 18, 0.0028)], EVENT_DTYPE)
    values = {
        "paths": (f"/data/{name}",),
        "header": Header(
            name=name,
            freqs_mhz=np.linspace(1500, 1200, 1024),
            channel_width_mhz=300 / 1023,
            tsamp_s=64e-6,
            nsamples=2**20,
            nbits=8,
            start_mjd_day=60310,
            source_name=source_name,
            telescope="Parkes",
            ra_deg=282.3,
            dec_deg=-0.2041572,
            problems=("the file ends in the middle of a spectrum",),
        ),
        "candidates": [
            make_pulsar(pulses=own, npulses=60, known_source="B0329+54", searches="fft+pulse"),
            make_burst(),
            make_pulsar(9.0, 210.0, 0.00457),
            make_pulsar(7.0, 3.0, 0.12, notes="as bright at DM 0"),
        ],
        "rejected": [Candidate(kind="periodic", snr=40.0, dm=0.0, period_s=0.02, notes="mains")],
        "pulses": np.concatenate([own, burst, make_pulses(rng, 100, 0, 4)]),
        "mask": MaskSummary(
            bandpass=bandpass + 25 * masked.all(0),
            masked=masked,
            spike_times_s=np.array([3.2, 41.0, 41.5]),
            birdies_hz=np.array([[50.0, 0.06], [100.0, 0.09]]),
        ),
        "coverage": {"DM": "0 to 1000 in 1,412 trials", "Periods": "1 ms to 10 s"},
        "settings": {"dm_max": 1000.0, "searches": ["fft", "pulse"]},
        "timings_s": {"clean": 1.2, "dedisperse": 3.4, "search": 14.0, "fold": 1.9},
    }
    return BeamResult(name=name, **values | changes)


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(pulsar=make_pulsar, burst=make_burst, beam=make_beam)
