"""Telescopes: their names, SIGPROC numbers and places."""

from typing import NamedTuple


class Telescope(NamedTuple):
    name: str
    sigproc_id: int | None
    xyz_m: tuple[float, float, float] | None  # ITRF
    aliases: tuple[str, ...] = ()


# SIGPROC's number 9 is left out, as three tools give it to three telescopes.
TELESCOPES = (
    Telescope("Arecibo", 1, (2390487.1, -5564731.4, 1994720.6), ("AO", "Arecibo 305m")),
    Telescope("Ooty", 2, None, ("ORT",)),
    Telescope("Nancay", 3, (4324165.8, 165927.1, 4670132.8), ("NRT", "Nançay")),
    Telescope("Parkes", 4, (-4554231.5, 2816759.1, -3454036.3), ("PKS", "Murriyang")),
    Telescope("Jodrell", 5, (3822625.8, -154105.3, 5086486.3), ("Lovell", "Jodrell Bank", "JB")),
    Telescope("GBT", 6, (882589.3, -4924872.4, 3943729.4), ("Green Bank", "NRAO_GBT")),
    Telescope("GMRT", 7, (1656342.3, 5797947.8, 2073243.2), ("uGMRT",)),
    Telescope("Effelsberg", 8, (4033947.1, 486990.9, 4900431.1), ("EFF",)),
    Telescope("SRT", 10, (4865182.8, 791922.7, 4035137.2), ("Sardinia",)),
    Telescope("LOFAR", 11, (3826577.5, 461022.6, 5064892.5)),
    Telescope("VLA", 12, (-1601192.0, -5041981.4, 3554871.4), ("JVLA", "EVLA")),
    Telescope("CHIME", 20, (-2059166.3, -3621303.0, 4814304.1)),
    Telescope("FAST", 21, (-1668557.0, 5506838.0, 2744934.0)),
    Telescope("MWA", 30, (-2559454.1, 5095372.1, -2849057.2)),
    Telescope("MeerKAT", 64, (5109360.1, 2006852.6, -3238948.1)),
    Telescope("KAT-7", 65, (5109943.1, 2003650.7, -3239908.3), ("K7",)),
    Telescope("e-MERLIN", 82, None),
    Telescope("ATA", None, (-2524263.2, -4123529.8, 4147966.4)),
    Telescope("LWA1", None, (-1602196.6, -5042313.5, 3553971.5), ("LWA",)),
    Telescope("Molonglo", None, (-4483311.6, 2648815.9, -3671909.3), ("MOST", "UTMOST")),
    Telescope("WSRT", None, (3828445.7, 445223.6, 5064921.6), ("Westerbork",)),
)

# Single dishes, whose beams follow from their size. An array's beam depends on how it was formed.
DISH_DIAMETERS_M = {
    "Arecibo": 225,
    "Effelsberg": 100,
    "FAST": 300,
    "GBT": 100,
    "Jodrell": 76,
    "Parkes": 64,
    "SRT": 64,
}


def find_telescope(name: str) -> Telescope | None:
    """The telescope of this name or alias, whatever its case and punctuation."""
    for telescope in TELESCOPES:
        if _plain(name) in map(_plain, (telescope.name, *telescope.aliases)):
            return telescope
    return None


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
