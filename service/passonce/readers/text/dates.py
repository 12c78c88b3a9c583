"""The usual spellings of dates and times, rewritten as ISO 8601."""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from passonce.spec import DateOrder

MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(MONTHS.split(), 1) for size in (3, 4, 9)}

TIME = re.compile(
    r"(?:^|,?\s+(?:at )?|(?<=\d)t)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<part>\d{1,9}))?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?\s?(?P<utc>z|utc|gmt)?(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?$"
)
WEEKDAY = re.compile(r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? ")
DAY, NAME, YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
PLAIN = [
    re.compile(r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)"),
    re.compile(rf"{DAY}[-/ ]?{NAME},?[-/ ]?{YEAR}"),
    re.compile(rf"{NAME}[-/ ]{DAY},?[-/ ]{YEAR}"),
    re.compile(rf"(?P<year>\d{{4}})[-/ ]{NAME}[-/ ]{DAY}"),
]
SWAPPABLE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")


class Stamp(NamedTuple):
    iso: str
    order: DateOrder | None = None  # of a day and a month that are both numbers, before the year
    sure: bool = True  # False if the other order would be another date


def stamp_of(cell: str, usual: DateOrder | None) -> Stamp | None:
    """A date, a time or both. Where nothing else tells, 1/2/2024 has its month first, and 1.2.2024 its day."""
    if len(cell) > 64 or not (text := cell.replace("\u202f", " ").replace("\xa0", " ").lower()).isascii():
        return None
    time = ""
    if clock := TIME.search(text):
        if not (time := _time(clock)):
            return None
        if not (text := text[: clock.start()]):
            return Stamp(time)
    day = _date(WEEKDAY.sub("", text), usual)
    return day._replace(iso=f"{day.iso}T{time}") if day and time else day


def _time(clock: re.Match[str]) -> str:
    hour = int(clock["hour"])
    if hour > (12 if clock["half"] else 23):
        return ""
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    part = f".{clock['part']}" if clock["part"] else ""
    zone = f"{clock['zone']}:{clock['zone_minute'] or '00'}" if clock["zone"] else "Z" if clock["utc"] else ""
    return f"{hour:02}:{clock['minute']}:{clock['second'] or '00'}{part}{zone}"


def _date(text: str, usual: DateOrder | None) -> Stamp | None:
    if found := SWAPPABLE.fullmatch(text):
        first, mark, second, year = found.groups()
        if mark != "/" and len(first + second + year) < 6:
            return None  # such as the version 1.2.10
        dmy, mdy = _iso(year, second, first), _iso(year, first, second)
        if dmy == mdy:
            return Stamp(dmy) if dmy else None
        order: DateOrder = "mdy" if not dmy else "dmy" if not mdy else usual or ("mdy" if mark == "/" else "dmy")
        return Stamp(dmy if order == "dmy" else mdy, order, not (dmy and mdy))
    for spelling in PLAIN:
        if (found := spelling.fullmatch(text)) and (iso := _iso(found["year"], found["month"], found["day"])):
            return Stamp(iso)
    return None


def _iso(year: str, month: str, day: str) -> str:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    with suppress(ValueError):
        return date(century + int(year), MONTH_NUMBERS.get(month) or int(month), int(day)).isoformat()
    return ""
