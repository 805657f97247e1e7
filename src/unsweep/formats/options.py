"""What a user can say about a file whose header is silent or wrong."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

from unsweep.errors import InputError

BitOrder = Literal["low", "high"]
Polarisations = Literal["sum", "first"]


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """None leaves the choice to the file. `unsweep.formats.open` describes each."""

    bit_order: BitOrder | None = None
    signed: bool | None = None
    polarisations: Polarisations | None = None
    scales: bool | None = None
    offsets: bool | None = None
    weights: bool | None = None

    def __post_init__(self) -> None:
        if self.bit_order not in (None, "low", "high"):
            raise InputError(f"bit_order is 'low' or 'high', not {self.bit_order!r}")
        if self.polarisations not in (None, "sum", "first"):
            raise InputError(f"polarisations is 'sum' or 'first', not {self.polarisations!r}")

    def refuse_idle(self, path: Path, nbits: int, npols: int, *, psrfits: bool = False) -> None:
        """Refuse an override that would change nothing in a file of this kind."""
        useful = {"bit_order": nbits < 8, "signed": nbits < 32, "polarisations": npols > 1}
        for name in (field.name for field in fields(self)):
            if getattr(self, name) is not None and not useful.get(name, psrfits):
                raise InputError(f"the option '{name}' has no effect on this file", path)
