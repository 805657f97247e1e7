"""Random numbers that depend only on a key and a position, so any stretch can be made alone."""

import numpy as np

from unsweep.compiled import kernel

f32 = np.float32


def random_key(rng: np.random.Generator) -> np.uint64:
    return rng.integers(2**64, dtype=np.uint64)


@kernel
def _random_bits(key: np.uint64, position: int) -> np.uint64:
    """SplitMix64, whose period is 2⁶⁴."""
    bits = key + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def fill_uniform(values: np.ndarray, key: np.uint64, position: int) -> None:
    """Fill float32 `values`, of even length, from (0, 1). It uses up len(values) / 2 positions."""
    half = len(values) // 2
    front, back = values[:half], values[half:]
    for i in range(half):
        bits = _random_bits(key, position + i)
        front[i] = (f32(np.int32(bits >> np.uint64(41))) + f32(0.5)) * f32(2.0**-23)
        back[i] = (f32(np.int32(bits & np.uint64(2**23 - 1))) + f32(0.5)) * f32(2.0**-23)


@kernel
def fill_normal(values: np.ndarray, key: np.uint64, position: int) -> None:
    """Like `fill_uniform`, for unit Gaussians out to 6.6 sigma.

    This is the Box-Muller transform, with series for log, sin and cos so that it vectorises.
    """
    half = len(values) // 2
    front, back = values[:half], values[half:]
    for i in range(half):
        bits = _random_bits(key, position + i)
        uniform = f32((f32(np.int32(bits >> np.uint64(33))) + f32(0.5)) * f32(2.0**-31))
        raw = uniform.view(np.int32)
        exponent = np.int32(np.int32(raw - 0x3F3504F3) >> 23)  # leaves a mantissa of √½ to √2
        mantissa = np.int32(raw - (exponent << 23)).view(f32)
        z = (mantissa - f32(1)) / (mantissa + f32(1))
        zz = z * z
        log = z * (f32(2) + zz * (f32(2 / 3) + zz * (f32(2 / 5) + zz * f32(2 / 7))))
        radius = np.sqrt(abs(f32(2) * (log + f32(exponent) * f32(0.6931471805599453))))

        # A quarter of the angle keeps the series short; it is then doubled twice.
        x = f32(np.int32(bits & np.uint64(0xFFFFFFFF))) * f32(np.pi / 4 * 2.0**-31)
        xx = x * x
        sin = x * (f32(1) - xx * (f32(1 / 6) - xx * (f32(1 / 120) - xx * f32(1 / 5040))))
        cos = f32(1) - xx * (
            f32(1 / 2) - xx * (f32(1 / 24) - xx * (f32(1 / 720) - xx * f32(1 / 40320)))
        )
        sin, cos = f32(2) * sin * cos, cos * cos - sin * sin
        front[i] = radius * f32(2) * sin * cos
        back[i] = radius * (cos * cos - sin * sin)
