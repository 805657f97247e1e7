"""Rows of plain numbers from text, several times faster than numpy.loadtxt."""

import numpy as np

from unsweep.compiled import kernel

_POWERS = 10.0 ** np.arange(23)  # all that a float64 holds exactly
_NEWLINE, _RETURN, _SPACE, _TAB, _HASH = b"\n\r \t#"
_MINUS, _PLUS, _POINT, _ZERO, _NINE, _EXPONENT = b"-+.09e"


def scan_rows(text: bytes) -> np.ndarray | None:
    """Numbers split by spaces, less `#` comments; None for uneven rows or any other text."""
    values = np.empty(len(text) // 2 + 1)  # Only the part that is written is ever touched.
    count, width = _scan(np.frombuffer(text + b"\n", np.uint8), values, _POWERS)
    return None if count < 0 else values[:count].reshape(count // max(width, 1), width)


@kernel
def _scan(text: np.ndarray, values: np.ndarray, powers: np.ndarray) -> tuple[int, int]:
    """The count of values and of columns. The final newline stops every inner loop."""
    one = np.uint64(1)
    at, count, row_start, width = np.uint64(0), 0, 0, 0
    while at < np.uint64(len(text)):
        while text[at] == _SPACE or text[at] == _TAB:
            at += one
        if text[at] == _HASH:
            while text[at] != _NEWLINE and text[at] != _RETURN:
                at += one
        if text[at] == _NEWLINE or text[at] == _RETURN:
            if count > row_start:
                if width and count - row_start != width:
                    return -1, 0
                width, row_start = count - row_start, count
            at += one
            continue

        sign = 1.0
        if text[at] == _MINUS:
            sign = -1.0
            at += one
        whole, digits, power = 0, 0, 0
        while _ZERO <= text[at] <= _NINE:
            whole, digits = 10 * whole + (text[at] - _ZERO), digits + 1
            at += one
        if text[at] == _POINT:
            at += one
            while _ZERO <= text[at] <= _NINE:
                whole, digits, power = 10 * whole + (text[at] - _ZERO), digits + 1, power - 1
                at += one
        if text[at] == _EXPONENT and (text[at + one] == _MINUS or text[at + one] == _PLUS):
            direction, exponent = 1 if text[at + one] == _PLUS else -1, 0
            at += one + one
            while _ZERO <= text[at] <= _NINE and exponent < 99:
                exponent = 10 * exponent + (text[at] - _ZERO)
                at += one
            power += direction * exponent
        if not 0 < digits <= 18 or abs(power) >= len(powers) or text[at] > _SPACE:
            return -1, 0
        values[count] = sign * (whole / powers[-power] if power < 0 else whole * powers[power])
        count += 1
    return count, width
