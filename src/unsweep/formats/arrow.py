"""Into and out of Arrow arrays. Its own conversions import pandas, which a search does without."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def strings(cells: Iterable[str]) -> pa.Array:
    """An array of at least one string, none of which holds a NUL."""
    joined = "\0".join(cells).encode()
    ends = np.array([0, len(joined)], np.int32)
    whole = pa.StringArray.from_buffers(1, pa.py_buffer(ends), pa.py_buffer(joined))
    return pc.split_pattern(whole, "\0").flatten()


def floats(cells: pa.ChunkedArray) -> np.ndarray:
    """Numbers or their text as float64, with NaN for nulls."""
    filled = pc.coalesce(cells.cast(pa.float64(), safe=False), _NAN)
    return np.concatenate([np.empty(0), *(np.from_dlpack(chunk) for chunk in filled.chunks)])


NO_STRING = pa.nulls(1, pa.string())[0]
_NAN = strings(["nan"]).cast(pa.float64())[0]
