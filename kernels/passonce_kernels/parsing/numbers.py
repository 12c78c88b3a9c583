"""Decimal numbers, rounded exactly as Python rounds them."""

from typing import Any

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.deferred import intrinsic, ir, types, vectors
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.octets import (
    DOT,
    EACH,
    HIGH_BITS,
    LOWER_CASE,
    MINUS,
    PLUS,
    ZERO,
    U,
    first_marked,
    high_product,
    is_digit,
    leading_zeros,
    peek,
    peek_word,
    write_digits,
)
from passonce_kernels.parsing.state import Parser

ZEROS, PAST_NINE = U(ZERO * EACH), U(0x76 * EACH)
SMALL_E = ord("e")
WHOLE_POWERS = 10 ** np.arange(9, dtype=np.uint64)
EXACT_POWERS = np.array([float(10**n) for n in range(23)])
REACH = 280  # powers of ten within which no product is near overflow or underflow
DECISIVE_DIGITS = 800  # more than any halfway point between two floats has


@intrinsic
def _strtod(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [values[0].type] * 2)
        return builder.call(builder.module.declare_intrinsic("strtod", fnty=kind), [values[0], values[0].type(0)])

    return types.float64(types.uintp), emit


def _leading_bits(power: int) -> tuple[int, int]:
    """(m, s) with m of 64 bits and m <= 10^power / 2^s < m + 1."""
    scaled = (10**power << 1100) if power >= 0 else (1 << 1100) // 10**-power
    extra = scaled.bit_length() - 64
    return scaled >> extra, extra - 1100


_POWERS = [_leading_bits(power) for power in range(-REACH, REACH + 1)]
POWER_BITS = np.array([bits for bits, _ in _POWERS], np.uint64)
POWER_SCALES = np.array([2.0 ** (shift + 74) for _, shift in _POWERS])


@step
def eight_digits(data: Bytes, at: int) -> tuple[np.uint64, int]:
    """The value and count of the digits here, up to eight."""
    word = peek_word(data, at) ^ ZEROS
    count = first_marked((word + PAST_NINE | word) & HIGH_BITS)
    return value_of(word << U(32 - 4 * count) << U(32 - 4 * count)), count  # in two steps, since 64 is no valid shift


@step
def value_of(word: np.uint64) -> np.uint64:
    """Of eight bytes from 0 to 9, summed in pairs, then fours, then all."""
    word = word * U(10 << 8 | 1) >> U(8) & U(0x00FF00FF00FF00FF)
    word = word * U(100 << 16 | 1) >> U(16) & U(0x0000FFFF0000FFFF)
    return word * U(10000 << 32 | 1) >> U(32)


@intrinsic
def values_of(typing: Any, words: Any, at: Any) -> Any:
    """Replace four words by their `value_of`, in one vector. A digit may still be in ASCII."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = vectors.address(context, builder, words, values[0], values[1], 4)
        digits = builder.and_(builder.load(place, align=1), place.type.pointee([0x0F * EACH] * 4))
        for bits, factor in ((8, 10), (16, 100), (32, 10000)):
            lanes = ir.VectorType(ir.IntType(2 * bits), 128 // bits)
            sums = builder.mul(builder.bitcast(digits, lanes), lanes([factor << bits | 1] * lanes.count))
            digits = builder.lshr(sums, lanes([bits] * lanes.count))
        builder.store(digits, place, align=1)

    return types.none(words, types.int64), emit


@step
def read_digits(data: Bytes, at: int, value: np.uint64) -> tuple[np.uint64, int]:
    """Append the digits here to `value`, modulo 2^64, and say where they end."""
    count = 8
    while count == 8:
        more, count = eight_digits(data, at)
        value, at = value * WHOLE_POWERS[U(count)] + more, at + count
    return value, at


@routine
def read_number(data: Bytes, at: int, parser: Parser, strict: bool) -> tuple[float, int]:
    """The number here and where it ends; NaN if there is none. `strict` refuses +1, 01, .5 and 5., as JSON does."""
    sign = peek(data, at)
    start = at + 1 if sign == MINUS or sign == PLUS and not strict else at
    mantissa, point, byte = U(0), start, peek(data, start)
    while is_digit(byte):
        mantissa, point = mantissa * U(10) + U(byte - ZERO), point + 1
        byte = peek(data, point)
    end, decimals = point, 0
    if byte == DOT:
        mantissa, end = read_digits(data, point + 1, mantissa)
        decimals = end - point - 1
    whole = point - start
    if strict and (whole == 0) | (end == point + 1) | (whole > 1) & (peek(data, start) == ZERO):
        return np.nan, at
    if U(whole + decimals - 1) < U(15) and peek(data, end) | LOWER_CASE != SMALL_E:
        value = np.int64(mantissa) / EXACT_POWERS[U(decimals)]  # both are exact, so this rounds once
    elif whole + decimals:
        value, end = _scientific(data, start, end, parser, mantissa, decimals)
    else:
        return np.nan, at
    return (-value if sign == MINUS else value), end


@routine
def _scientific(
    data: Bytes, start: int, end: int, parser: Parser, mantissa: np.uint64, decimals: int
) -> tuple[float, int]:
    """A number with many digits, `data[start:end]`, or with an exponent after them."""
    exponent, stop = _exponent(data, end)
    power = exponent - decimals
    while start < end and (data[U(start)] == ZERO) | (data[U(start)] == DOT):
        start += 1
    if start == end:
        return 0.0, stop
    if end - start - (start < end - decimals) * (decimals > 0) <= 19:
        if mantissa <= U(2**53) and abs(power) < EXACT_POWERS.size:
            scale = EXACT_POWERS[U(abs(power))]
            return (np.int64(mantissa) * scale if power > 0 else np.int64(mantissa) / scale), stop
        value = _product(mantissa, power) if abs(power) <= REACH else 0.0
        if value:
            return value, stop
    return _by_c_library(data, start, end, parser, power), stop


@step
def _exponent(data: Bytes, at: int) -> tuple[int, int]:
    sign = peek(data, at + 1)
    end = at + 1 + ((sign == MINUS) | (sign == PLUS))
    if (peek(data, at) | LOWER_CASE != SMALL_E) | (not is_digit(peek(data, end))):
        return 0, at
    exponent = 0
    while is_digit(peek(data, end)):
        exponent, end = min(10 * exponent + peek(data, end) - ZERO, 2**40), end + 1
    return (-exponent if sign == MINUS else exponent), end


@step
def _product(mantissa: np.uint64, power: int) -> float:
    """mantissa x 10^power, after Eisel and Lemire; or 0 when 64 bits of the power cannot settle the rounding.

    The true product's upper word is `high` or `high + 1`. Its first 54 bits are certain, and it is no tie, unless the
    nine after them are all ones or all zeros.
    """
    shift = U(leading_zeros(mantissa))
    high = high_product(mantissa << shift, POWER_BITS[U(power + REACH)])
    if high + U(1) & U(0x1FF) <= U(1):
        return 0.0
    top = high >> U(63)
    rounded = (high >> U(9) + top) + U(1) >> U(1)
    return np.int64(rounded << top) / np.float64(U(1) << shift) * POWER_SCALES[U(power + REACH)]


@step
def _by_c_library(data: Bytes, start: int, end: int, parser: Parser, power: int) -> float:
    """The rare rest. The digits are written with no point, whose spelling would depend on the locale."""
    digits, count = parser.digits, 0
    while start < end:
        byte, start = data[U(start)], start + 1
        if byte != DOT and count < DECISIVE_DIGITS:
            digits[U(count)], count = byte, count + 1
        elif byte != DOT:
            digits[U(count - 1)], power = max(digits[U(count - 1)], byte), power + 1  # all that matters: is it zero?
    digits[U(count)], digits[U(count + 1)] = SMALL_E, MINUS if power < 0 else PLUS
    digits[U(write_digits(digits, count + 2, abs(power)))] = 0
    return _strtod(digits.ctypes.data)
