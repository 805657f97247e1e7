"""PulsarHunter's .phcx, as the HTRU surveys wrote it: XML, with images as hexadecimal bytes."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from unsweep.candidates import Fold
from unsweep.errors import InputError
from unsweep.formats.angles import pointing
from unsweep.formats.fold_file import FoldFile
from unsweep.observation import Header

_MAX_BYTES = 1 << 26


def parse_phcx(content: bytes, name: str, path: str) -> FoldFile:
    if len(content) > _MAX_BYTES:
        raise InputError(f"a .phcx file is limited to {_MAX_BYTES >> 20} MiB", path)
    try:
        return _fold_file(ElementTree.fromstring(content), name, path)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"damaged .phcx file: {error}", path) from None


def _fold_file(root: Element, name: str, path: str) -> FoldFile:
    sections = root.findall("Section")
    folded = [section for section in sections if section.find("Profile") is not None]
    if not folded:
        raise ValueError("no section holds a Profile")
    # The two surveys put the search and the refined fold in opposite orders.
    best = next((s for s in folded if "pdmp" in s.get("name", "").lower()), folded[-1])
    search = next((s for s in sections if s is not best), best)

    topo_s, bary_s = (_number(best, f"BestValues/{frame}Period") for frame in ("Topo", "Bary"))
    period_s = topo_s if topo_s > 0 else bary_s
    profile = _bytes(best, "Profile")
    if period_s <= 0 or len(profile) < 2:
        raise ValueError("the fold has no period or no profile")
    centre_mhz, band_mhz = _number(root, "head/CentreFreq"), _number(root, "head/BandWidth")
    freq_phase, subband_mhz = _image(best, "SubBands", len(profile)), None
    if freq_phase is not None:
        freq_phase = freq_phase[::-1] if band_mhz > 0 else freq_phase
        places = (np.arange(len(freq_phase)) + 0.5) / len(freq_phase)
        subband_mhz = centre_mhz + abs(band_mhz) * (0.5 - places)
    dm_trials, dm_snr = _dm_curve(best)

    ra_deg, dec_deg = pointing(
        _number(root, "head/Coordinate/RA") / 15, _number(root, "head/Coordinate/Dec")
    )
    header = Header(
        name=name,
        freqs_mhz=np.array([centre_mhz]),
        channel_width_mhz=abs(band_mhz),
        tsamp_s=0.0,
        nsamples=0,
        source_name=root.findtext("head/SourceID", "").strip(),
        telescope=root.findtext("head/Telescope", "").strip(),
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        barycentric=topo_s <= 0,
    ).starting_at(_number(root, "head/MjdStart"))
    fold = Fold(
        period_s=period_s,
        dm=_number(best, "BestValues/Dm"),
        accel_m_s2=_number(best, "BestValues/Accn"),
        duration_s=_number(root, "head/ObservationLength"),
        profile=profile,
        time_phase=_image(best, "SubIntegrations", len(profile)),
        freq_phase=freq_phase,
        subband_mhz=subband_mhz,
        dm_trials=dm_trials,
        dm_snr=dm_snr,
    )
    return FoldFile(
        name=name,
        path=path,
        header=header,
        fold=fold,
        quoted_period_s=period_s,
        period_bary_s=bary_s if bary_s > 0 else None,
        snr=_number(best, "BestValues/Snr") or None,
        width_s=max(_number(best, "BestValues/Width"), 0) * period_s or None,
        survey_dm_curve=_search_curve(search),
    )


def _number(parent: Element, place: str) -> float:
    """0 where the value is absent or not finite."""
    value = float(parent.findtext(place) or 0)
    return value if math.isfinite(value) else 0.0


def _numbers(parent: Element, place: str) -> np.ndarray:
    return np.array(parent.findtext(place, "").split(), float)


def _bytes(parent: Element, place: str) -> np.ndarray:
    """Values from 0 to 255. The scale beside them has too few digits for a faint profile."""
    digits = "".join(parent.findtext(place, "").split())
    return np.frombuffer(bytes.fromhex(digits), np.uint8).astype(np.float32)


def _image(section: Element, place: str, nbins: int) -> np.ndarray | None:
    values = _bytes(section, place)
    if len(values) % nbins:
        raise ValueError(f"{place} does not divide into rows of {nbins} bins")
    return values.reshape(-1, nbins) if len(values) else None


def _dm_curve(section: Element) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The trial DMs, and the best S/N over the other parameters at each."""
    dms, block = _numbers(section, "SnrBlock/DmIndex"), section.find("SnrBlock/DataBlock")
    levels = _bytes(section, "SnrBlock/DataBlock")
    if block is None or not len(dms) or not len(levels):
        return None, None
    if len(levels) % len(dms):
        raise ValueError(f"DataBlock does not divide among {len(dms)} DM trials")
    low, high = float(block.get("min", 0)), float(block.get("max", 255))
    return dms, low + levels.reshape(len(dms), -1).max(1) * (high - low) / 255


def _search_curve(section: Element) -> np.ndarray | None:
    """The search's S/N against DM, from 0 to 255. HTRU2 describes this curve, not the fold's."""
    ntrials = len(_numbers(section, "SnrBlock/DmIndex"))
    if ntrials and len(levels := _bytes(section, "SnrBlock/DataBlock")):
        return levels.reshape(ntrials, -1).max(1)
    snr = _numbers(section, "DmCurve/SnrValues")
    return snr * 255 / snr.max() if snr.max(initial=0) > 0 else None
