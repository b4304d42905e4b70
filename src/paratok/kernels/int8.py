"""The steps around an 8-bit matrix product, each in one pass over memory."""

import numpy as np
from numba import njit

# A least-squares fit of (normal CDF - 1/2) / x on [-4, 4], in powers of x ** 2, the highest first.
GELU_FIT = tuple(
    np.array(
        [
            -1.427303e-09,
            1.1287855e-07,
            -3.8979365e-06,
            7.829804e-05,
            -0.0010334242,
            0.0096176711,
            -0.066109116,
            0.3988207,
        ],
        np.float32,
    )
)


@njit(cache=True, nogil=True, fastmath=True)
def quantize_rows(
    values: np.ndarray,
    stride: int,
    gains: np.ndarray,
    top: int,
    codes: np.ndarray,
    steps: np.ndarray,
    floors: np.ndarray,
) -> None:
    """Fill the last three so that row i of values, times gains, is about `steps[i] * codes[i] + floors[i]`.

    `values` is flat, with a row every `stride` elements: the windows of a convolution overlap. Codes go up to `top`.
    """
    rows, width = codes.shape
    row, extremes = np.empty(width, np.float32), np.empty(2, np.float32)
    # Floats order as their bits do once the negative ones are flipped, and integer extremes vectorise.
    bits, extreme_bits = row.view(np.int32), extremes.view(np.int32)
    for i in range(rows):
        source, target = values[i * stride : i * stride + width], codes[i]
        for j in range(width):
            row[j] = source[j] * gains[j]
        low, high = np.int32(0), np.int32(0)
        for j in range(width):
            key = np.int32(bits[j] ^ ((bits[j] >> 31) & 0x7FFFFFFF))
            low, high = min(low, key), max(high, key)
        extreme_bits[0], extreme_bits[1] = low ^ ((low >> 31) & 0x7FFFFFFF), high
        step = max((extremes[1] - extremes[0]) / np.float32(top - 1), np.float32(1e-20))
        inverse = np.float32(1) / step
        zero = np.ceil(-extremes[0] * inverse)  # a whole code, so that zero, the commonest value, is exact
        for j in range(width):
            target[j] = np.uint8(np.int32(row[j] * inverse + (zero + np.float32(0.5))))
        steps[i], floors[i] = step, -zero * step


@njit(cache=True, nogil=True, fastmath=True)
def restore_rows(
    products: np.ndarray, steps: np.ndarray, floors: np.ndarray, sums: np.ndarray, bias: np.ndarray, activate: bool
) -> None:
    """Turn the products of codes and weights into the linear layer's output, or its GELU, in place."""
    for i in range(len(products)):
        row, step, floor = products[i], steps[i], floors[i]
        for j in range(len(row)):
            row[j] = row[j] * step + floor * sums[j] + bias[j]
        if activate:
            gelu(row)


@njit(cache=True, nogil=True, fastmath=True)
def gelu(values: np.ndarray) -> None:
    """GELU in place, to within 0.001: far finer than the 8 bits that it is rounded to next."""
    for i in range(len(values)):
        bounded = min(max(values[i], np.float32(-4)), np.float32(4))
        fit = np.float32(0)
        for coefficient in GELU_FIT:
            fit = fit * (bounded * bounded) + coefficient
        values[i] *= np.float32(0.5) + bounded * fit


@njit(cache=True, nogil=True, fastmath=True)
def exponentiate_rows(scores: np.ndarray, count: int) -> np.ndarray:
    """In place, on the bits of bfloat16 rows: 2 ** (score - the row's highest), to within 1%. Returns their sums.

    Only the first `count` of each row are scores. The rest is padding, and is left as it is.
    """
    sums = np.empty(len(scores), np.float32)
    for i in range(len(scores)):
        row, top, total = scores[i, :count], np.int16(-0x8000), np.float32(0)
        for j in range(len(row)):
            top = max(top, np.int16(row[j] ^ ((row[j] >> 15) & 0x7FFF)))
        shift = np.float32(127) - _widen(top ^ ((top >> 15) & 0x7FFF))
        for j in range(len(row)):
            # The whole part of a power is the result's exponent, and a parabola gives its mantissa.
            power = max(_widen(row[j]) + shift, np.float32(64))
            rest = power - np.floor(power)
            bits = np.int32(np.float32(128) * power + np.float32(43.5) * (rest * rest - rest) + np.float32(0.5))
            row[j] = bits
            total += _widen(bits)
        sums[i] = total
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def split_heads(projected: np.ndarray, scale: float, heads: np.ndarray) -> None:
    """(frames, 3, heads, width) -> the bits of bfloat16 (3, heads, padded frames, width), with the queries scaled."""
    heads[:, :, len(projected) :] = 0
    for frame in range(len(projected)):
        for part in range(3):
            gain = np.float32(1 if part else scale)
            for head in range(heads.shape[1]):
                source, target = projected[frame, part, head], heads[part, head, frame]
                for j in range(len(source)):
                    target[j] = (np.float32(source[j] * gain).view(np.int32) + 0x8000) >> 16


@njit(cache=True, nogil=True, fastmath=True)
def join_heads(heads: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """The bits of bfloat16 (heads, padded frames, width), over their sums -> (frames, heads, width)."""
    for frame in range(len(out)):
        for head in range(len(heads)):
            source, target, gain = heads[head, frame], out[frame, head], np.float32(1) / sums[head, frame]
            for j in range(len(source)):
                target[j] = _widen(source[j]) * gain


@njit(inline="always")
def _widen(bits: np.integer) -> np.float32:
    return np.int32(np.int32(bits) << 16).view(np.float32)
