"""Bytes, one or eight at a time. Eight make a word, whose lowest byte is the first. Past the end, all bytes are 0."""

from typing import Any

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.deferred import intrinsic, ir, types
from passonce_kernels.compiler.jit import routine, step

U = np.uint64
EACH = 0x0101010101010101  # times a byte, that byte in all eight places
ONES, HIGH_BITS = U(EACH), U(0x80 * EACH)
TAB, NEWLINE, RETURN, SPACE, QUOTE, PLUS, COMMA, MINUS, DOT, ZERO, COLON, EQUALS = b'\t\n\r "+,-.0:='
WINDOW = 32
LOWER_CASE = 0x20  # the bit that makes an ASCII letter small


def word_of(text: bytes) -> np.uint64:
    return U(int.from_bytes(text, "little"))


BYTE_ORDER_MARK = word_of(b"\xef\xbb\xbf")


def _word_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), ir.IntType(64).as_pointer())


@intrinsic
def _load(typing: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_word_pointer(context, builder, signature, values), align=1)

    return types.uint64(data, types.int64), emit


@intrinsic
def _store(typing: Any, data: Any, at: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _word_pointer(context, builder, signature, values), align=1)

    return types.none(data, types.int64, types.uint64), emit


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(0))


@intrinsic
def leading_zeros(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctlz(values[0], ir.IntType(1)(0))


@intrinsic
def high_product(typing: Any, left: Any, right: Any) -> Any:
    """The upper 64 bits of a 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(values[0], wide), builder.zext(values[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), emit


@intrinsic
def _compare(typing: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        window, lanes = ir.VectorType(ir.IntType(8), WINDOW), ir.VectorType(ir.IntType(32), WINDOW)
        pointer = builder.bitcast(_word_pointer(context, builder, signature, values), window.as_pointer())
        firsts = (builder.insert_element(window(None), byte, ir.IntType(32)(0)) for byte in values[2:])
        low, high = (builder.shuffle_vector(first, first, lanes(None)) for first in firsts)
        marks = builder.icmp_unsigned("<=", builder.sub(builder.load(pointer, align=1), low), builder.sub(high, low))
        return builder.zext(builder.bitcast(marks, ir.IntType(WINDOW)), ir.IntType(64))

    return types.uint64(data, types.int64, types.uint8, types.uint8), emit


@step
def places_within(data: Bytes, at: int, low: int, high: int) -> np.uint64:
    """Sets bit k if `low <= data[at + k] <= high`, for a whole `WINDOW` of bytes in one vector comparison."""
    data[U(at + WINDOW - 1)]
    return _compare(data, at, np.uint8(low), np.uint8(high))


@step
def peek(data: Bytes, at: int) -> int:
    return np.int64(data[U(at)]) if at < data.size else 0


@step
def peek_word(data: Bytes, at: int) -> np.uint64:
    return _load(data, at) if at + 8 <= data.size else _last_word(data, at)


@routine
def _last_word(data: Bytes, at: int) -> np.uint64:
    word, k = U(0), data.size
    while k > at:
        k -= 1
        word = word << U(8) | U(data[U(k)])
    return word


@step
def load_word(buffer: Bytes, at: int) -> np.uint64:
    """From a buffer with eight bytes to spare."""
    buffer[U(at + 7)]  # costs nothing, unless bounds are being checked
    return _load(buffer, at)


@step
def store_word(buffer: Bytes, at: int, word: np.uint64) -> None:
    buffer[U(at + 7)]
    _store(buffer, at, word)


@step
def first_bytes(word: np.uint64, count: int) -> np.uint64:
    """`count` is below 8."""
    return word & (U(1) << U(8 * count)) - U(1)


@step
def bytes_below(word: np.uint64, bound: int) -> np.uint64:
    """Sets the high bit of the first byte below `bound` (at most 128), and of none before it."""
    return word - ONES * U(bound) & ~word & HIGH_BITS


@step
def bytes_equal(word: np.uint64, byte: int) -> np.uint64:
    return bytes_below(word ^ ONES * U(byte), 1)


@step
def bytes_within(word: np.uint64, low: int, high: int) -> np.uint64:
    """Is 0 if every byte is ASCII, and none is from `low` to `high`."""
    return (word + ONES * U(0x80 - low) & ~(word + ONES * U(0x7F - high)) | word) & HIGH_BITS


@step
def first_marked(marks: np.uint64) -> int:
    """The place of the first byte whose high bit is set, or 8."""
    return trailing_zeros(marks) >> 3


@step
def is_digit(byte: int) -> bool:
    return U(byte - ZERO) < U(10)


@step
def hex_digit(byte: int) -> int:
    """Its value, or -1."""
    letter = (byte | LOWER_CASE) - 0x61
    return byte - ZERO if is_digit(byte) else letter + 10 if U(letter) < U(6) else -1


@routine
def decode(word: np.uint64) -> tuple[int, int]:
    """The code point that a word starts with and its length, which is 0 unless it is UTF-8 of several bytes."""
    bits = np.int64(word)
    if bits & 0xC0E0 == 0x80C0:
        code = (bits & 0x1F) << 6 | bits >> 8 & 0x3F
        return code, 2 * (code >= 0x80)
    if bits & 0xC0C0F0 == 0x8080E0:
        code = (bits & 0x0F) << 12 | bits >> 2 & 0xFC0 | bits >> 16 & 0x3F
        return code, 3 * (code >= 0x800)
    code = (bits & 0x07) << 18 | bits << 4 & 0x3F000 | bits >> 10 & 0xFC0 | bits >> 24 & 0x3F
    return code, 4 * ((bits & 0xC0C0C0F8 == 0x808080F0) & (code >= 0x10000) & (code < 0x110000))


@step
def character_length(word: np.uint64) -> int:
    """As `decode`, but half of a surrogate pair is no character."""
    code, length = decode(word)
    return length * (code >> 11 != 0x1B)


@routine
def encode(buffer: Bytes, at: int, code: int) -> int:
    """Write a code point as UTF-8, and return where it ends."""
    if code < 0x80:
        buffer[U(at)] = code
        return at + 1
    more = 1 + (code >= 0x800) + (code >= 0x10000)
    buffer[U(at)] = 0xFF80 >> more | code >> 6 * more
    while more:
        at, more = at + 1, more - 1
        buffer[U(at)] = 0x80 | code >> 6 * more & 0x3F
    return at + 1


@routine
def write_digits(buffer: Bytes, at: int, number: int) -> int:
    """Write a number that is not negative, and return where it ends."""
    end, rest = at + 1, U(number)
    while rest >= U(10):
        end, rest = end + 1, rest // U(10)
    k, rest = end, U(number)
    while k > at:
        k -= 1
        buffer[U(k)], rest = U(ZERO) + rest % U(10), rest // U(10)
    return end
