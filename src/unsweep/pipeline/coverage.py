"""What a search covers, in words."""

import numpy as np

from unsweep.dedispersion import Plan
from unsweep.observation import Header
from unsweep.pipeline.detection import periodic_settings
from unsweep.pipeline.network import network_for
from unsweep.settings import Settings


def dm_reach_cut(header: Header, plan: Plan, settings: Settings) -> bool:
    """Whether the plan stops short of the DM asked for."""
    shortfall_s = (settings.dm_max - plan.dms[-1]) * header.sweep_s_per_dm
    return bool(shortfall_s > 8 * plan.widths_s[-1])


def describe_coverage(
    header: Header, plan: Plan, settings: Settings, nsections: int
) -> dict[str, str]:
    """`header` is that of one section."""
    coverage = {"DM": f"{plan.dms[0]:g} to {plan.dms[-1]:.6g} in {len(plan):,} trials"}
    if header.nchans == 1:
        coverage["DM"] = f"{plan.dms[0]:g}, as dedispersed"
    elif dm_reach_cut(header, plan, settings):
        coverage["DM"] += f", not to {settings.dm_max:g}: the sweep would outlast the data"
    if nsections > 1 and settings.searches != ("pulse",):
        coverage["Sections"] = (
            f"{nsections} of {header.duration_s:.0f} s, searched apart to fit in "
            f"{settings.memory:g} GiB; more --memory would reach fainter pulsars"
        )

    periodic = periodic_settings(settings, np.empty((0, 2)))
    shortest_s = max(settings.period_min, 2 * header.tsamp_s)
    longest_s = periodic.longest_s(header.duration_s)
    if periodic.fft:
        coverage["FFT"] = f"periods {shortest_s:.3g} to {longest_s:.3g} s, up to 32 harmonics"
        if settings.accel_max:
            coverage["FFT"] += f", accelerations to ±{settings.accel_max:g} m/s²"
        if shortest_s >= longest_s:
            coverage["FFT"] = "no period asked for fits in the observation"
    if periodic.ffa:
        ranges = periodic.ffa_ranges(header.duration_s)
        coverage["FFA"] = "no period asked for is in its range"
        if ranges:
            first_s = max(ranges[0][1], 8 * header.tsamp_s)
            coverage["FFA"] = f"periods {first_s:.3g} to {ranges[-1][2]:.3g} s"
    if "pulse" in settings.searches:
        widest_s = min(settings.width_max, header.duration_s / 32)
        coverage["Single pulses"] = f"widths {header.tsamp_s:.3g} to {widest_s:.3g} s, at all times"
        if sweep_s := plan.dms[-1] * header.sweep_s_per_dm:
            coverage["Single pulses"] += (
                f"; at the highest DM, those in the last {sweep_s:.3g} s lack part of the band"
            )
    if "net" in settings.searches:
        coverage["Network"] = str(network_for(header, settings)[1])
    return coverage
