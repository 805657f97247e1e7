"""Angles as sexagesimal text."""

import re

_SEXAGESIMAL = re.compile(
    r"([+-]?)(\d+\.?\d*)(?:[:hd° ] *(\d+\.?\d*))?(?:[:m' ] *(\d+\.?\d*))?[ms'\"]?"
)


def parse_sexagesimal(text: str) -> float | None:
    """Read `-00:12:14.9`, which may stop after any field. None if the text is no angle."""
    text = text.strip().replace("−", "-")
    if re.fullmatch(r"[+-]?\d*\.?\d+(?:[eE][+-]?\d+)?", text):
        return float(text)
    match = _SEXAGESIMAL.fullmatch(text)
    if match is None:
        return None
    sign, *parts = match.groups()
    size = sum(float(part) / 60**place for place, part in enumerate(parts) if part)
    return -size if sign == "-" else size


def format_sexagesimal(value: float) -> str:
    """Write hours or degrees as `-00:12:14.9660`."""
    minutes, ticks = divmod(round(abs(value) * 3600e4), 600_000)
    return f"{'-' if value < 0 else ''}{minutes // 60:02d}:{minutes % 60:02d}:{ticks / 1e4:07.4f}"


def pointing(ra_hours: float | None, dec_deg: float | None) -> tuple[float | None, float | None]:
    """A header's position in degrees, or two Nones. Writers leave (0, 0) where they have none."""
    if ra_hours is None or dec_deg is None or ra_hours == dec_deg == 0:
        return None, None
    if not (0 <= ra_hours <= 24 and abs(dec_deg) <= 90):
        return None, None
    return ra_hours * 15 % 360, dec_deg


def format_pointing(ra_deg: float | None, dec_deg: float | None) -> tuple[str, str]:
    """Right ascension and declination as text; zeros where they are unknown."""
    return format_sexagesimal((ra_deg or 0) / 15), format_sexagesimal(dec_deg or 0)
