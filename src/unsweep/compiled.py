"""How kernels are compiled.

Numba's cache notices changes only in a kernel's own file, so a kernel takes constants from
other files as arguments and calls only kernels that stand beside it.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in fastmath except the promise that there is no NaN or Inf, which breaks `isnan`.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and does no bounds checks."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install folder nor the home folder can be written.
        return cast(Function, numba.njit(**options)(function))


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    given = False

    def on_start(self, _event: event.Event) -> None:
        if not self.given:
            self.given = True
            logging.getLogger(__name__).info("Compiling for this processor; later runs skip this")

    def on_end(self, _event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
