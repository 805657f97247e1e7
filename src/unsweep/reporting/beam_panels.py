"""The panels that show the state of a whole beam."""

from collections.abc import Iterator, Mapping

import numpy as np

from unsweep.candidates import BeamResult, MaskSummary
from unsweep.observation import Header
from unsweep.reporting.event_panels import event_panels
from unsweep.reporting.panels import (
    DM_LABEL,
    FREQUENCY_LABEL,
    TIME_LABEL,
    Axis,
    Panel,
    axis_around,
    brightest_pulses,
    even_rows,
    shrink,
)

_MOST_CHANNELS = 2048
_MOST_MASK_CELLS = 256
_MOST_SPIKES = 1000
_MOST_PULSES = 5000
_MOST_LABELS = 10


def beam_panels(beam: BeamResult, ranks: Mapping[int, int]) -> list[Panel]:
    """Every panel for which `beam` has the data. `ranks` gives its candidates' ranks by index."""
    panels: list[Panel] = []
    if beam.mask is not None and beam.header is not None and beam.header.nchans > 1:
        panels += _mask_panels(beam.mask, beam.header)
    if beam.events is not None and len(beam.events):
        panels += event_panels(beam.events, _MOST_PULSES)
    if len(beam.pulses):
        pulses, count = brightest_pulses(beam.pulses, _MOST_PULSES)
        time = axis_around(TIME_LABEL, pulses["time_s"])
        if beam.header is not None and beam.header.duration_s >= pulses["time_s"].max():
            time = Axis(TIME_LABEL, 0, beam.header.duration_s)
        labels = [
            (candidate.time_s, candidate.dm, f"#{rank}")
            for number, rank in ranks.items()
            if (candidate := beam.candidates[number]).time_s is not None
        ]
        panels.append(
            Panel(
                name="beam_pulses",
                title=f"Single pulses ({count}), sized by S/N",
                kind="points",
                x_axis=time,
                y_axis=axis_around(DM_LABEL, np.append(pulses["dm"], 0)),
                x=pulses["time_s"],
                y=pulses["dm"],
                snr=pulses["snr"],
                labels=tuple(labels[:_MOST_LABELS]),
            )
        )
    return panels


def _mask_panels(mask: MaskSummary, header: Header) -> Iterator[Panel]:
    by_channel, band = even_rows(mask.masked.T, header.freqs_mhz, FREQUENCY_LABEL)
    lost = np.concatenate([[False], by_channel.mean(axis=1) > 0.5, [False]])
    edges_mhz = band.high - np.flatnonzero(np.diff(lost)) * (band.high - band.low) / len(by_channel)
    level = shrink(mask.bandpass, _MOST_CHANNELS)
    yield Panel(
        name="bandpass",
        title="Bandpass; shaded channels were masked",
        kind="line",
        x_axis=band,
        y_axis=axis_around("Mean level (file units)", level),
        x=shrink(header.freqs_mhz, _MOST_CHANNELS),
        y=level,
        bands=tuple(zip(edges_mhz[::2], edges_mhz[1::2], strict=True)),
    )
    share = shrink(shrink(by_channel, _MOST_MASK_CELLS), _MOST_MASK_CELLS, 1)
    spikes_s = mask.spike_times_s[:: len(mask.spike_times_s) // _MOST_SPIKES + 1]
    yield Panel(
        name="mask",
        title="Masked data" + ("; ticks are broadband spikes" if len(spikes_s) else ""),
        kind="image",
        x_axis=Axis(TIME_LABEL, 0, header.duration_s),
        y_axis=band,
        # The root keeps one masked channel visible among the clean ones of its cell.
        image=(1 + 254 * np.sqrt(share, dtype=np.float32)).astype(np.uint8),
        colours="mask",
        ticks=tuple(spikes_s.tolist()),
    )
