"""The usual spellings of numbers, rewritten as JSON."""

import re
import unicodedata
from typing import NamedTuple

from passonce.spec import Decimal

MONEY = r"(?:[$€£¥₹]\s?)?"
DRESSED = re.compile(
    rf"(?P<debit>\()?{MONEY}(?P<sign>[-+−]?){MONEY}(?P<digits>[0-9.,][0-9.,'’ ]*?)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,4})?\s?(?P<unit>[%$€£¥₹]?)(?(debit)\)|(?P<minus>-?))"
)
# 1,234,567 and the Indian 12,34,567. Groups are split by one mark throughout, which is not the decimal one.
GROUPED = r"[1-9][0-9]{0,2}(?P<group>[%s'’ ])(?:[0-9]{3}(?P=group))*[0-9]{3}|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
SPELLINGS: dict[Decimal, re.Pattern[str]] = {
    "point": re.compile(rf"(?P<whole>0|[1-9][0-9]*|{GROUPED % ','}|(?=\.[0-9]))(?:\.(?P<part>[0-9]*))?"),
    "comma": re.compile(rf"(?P<whole>0|[1-9][0-9]*|{GROUPED % '.'})(?:,(?P<part>[0-9]+))?"),
}
# These pass for numbers by chance: a hexadecimal id such as 4217e093, and an IP address.
CODE = re.compile(r"(?=.{8})[0-9]+[eE][0-9]+|[0-9]{1,3}(?:\.[0-9]{3}){3}")


class Number(NamedTuple):
    json: str
    decimal: Decimal | None = None  # the convention that it was read by, if that matters
    sure: bool = True  # False if the other convention would give another number


def number_of(cell: str, usual: Decimal | None, delimiter: str) -> Number | None:
    """Where nothing else tells, 1.234 is a fraction, and so is 1,234 between semicolons."""
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell)
    if len(cell) > 400 or not (found := DRESSED.fullmatch(cell)) or CODE.fullmatch(cell):
        return None
    if found["sign"] and found["minus"]:
        return None
    digits, exponent = found["digits"], found["exponent"] or ""
    if found["unit"] == "%":
        exponent = f"e{int(exponent[1:] or 0) - 2}"
    sign = "-" if found["debit"] or found["minus"] or found["sign"] in ("-", "−") else ""
    point, comma = (_plain(digits, SPELLINGS[decimal]) for decimal in SPELLINGS)
    if point == comma:
        return Number(sign + point + exponent) if point else None
    by_default: Decimal = "comma" if delimiter == ";" and "," in digits else "point"
    decimal: Decimal = "point" if not comma else "comma" if not point else usual or by_default
    return Number(sign + (point if decimal == "point" else comma) + exponent, decimal, not (point and comma))


def _plain(digits: str, spelling: re.Pattern[str]) -> str:
    if not (found := spelling.fullmatch(digits)):
        return ""
    whole = found["whole"] if found["whole"].isdigit() else re.sub("[^0-9]", "", found["whole"]) or "0"
    return f"{whole}.{found['part']}" if found["part"] else whole
