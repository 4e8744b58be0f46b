"""Moments and spans of time, as seconds. Nothing heavy is imported here."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

from warmcut.core.base.checks import check_positive
from warmcut.core.base.errors import InputError, Option

UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
"""How many of each make a second."""

_SPAN = re.compile(r"(\d+\.?\d*(?:e[+-]?\d+)?|\.\d+) ?([smhdw]?)")
_DATE = re.compile(
    r"(\d{4}|\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d?)"
    r"(?:[ T,]+(\d\d?)(:[\d:.]+) ?(?:([AaPp])[Mm])?(.*))?"
)
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905


def unix_seconds(moment: str | date) -> float | None:
    """The Unix time of a date or of ISO 8601 text (UTC unless it says), or None if it is neither.

    >>> unix_seconds("1970-01-02"), unix_seconds("1970-01-01T02:00+01:00[Europe/Paris]")
    (86400.0, 3600.0)
    """
    try:
        if not isinstance(moment, datetime):
            moment = datetime.fromisoformat(str(moment).partition("[")[0])
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def iso_dates(values: list[Any]) -> list[Any]:
    """`values`, with dates in other forms as ISO 8601. One that could mean two days stays.

    Between slashes the day may come first or second, so a day above 12 must show which.

    >>> iso_dates(["2025/1/3", "02.01.2025 9:30", "1/2/2025 1:05 PM", "1/23/2025"])
    ['2025-01-03', '2025-01-02T09:30', '2025-01-02T13:05', '2025-01-23']
    """
    texts = {value for value in values if isinstance(value, str)}
    dates = {text: match.groups() for text in texts if (match := _DATE.fullmatch(_in_digits(text)))}
    unclear = [parts for parts in dates.values() if len(parts[3]) == 4 and parts[1] != "."]
    day_first, day_second = (any(int(parts[at]) > 12 for parts in unclear) for at in (0, 2))
    iso = {}
    for text, (year, sign, month, day, hour, rest, half, zone) in dates.items():
        if len(day) == 4 and (sign == "." or day_first != day_second):
            year, day = day, year
            month, day = (day, month) if sign != "." and day_second else (month, day)
        if len(year) == 4:
            hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour or 0)
            clock = f"T{hours:02}{rest}{zone.replace('UTC', 'Z').strip()}" if hour else ""
            iso[text] = f"{year}-{month:0>2}-{day:0>2}{clock}"
    return [iso.get(value, value) if isinstance(value, str) else value for value in values]


def _in_digits(text: str) -> str:
    """`3 Jan 2025` and `January 3, 2025` as `2025-1-3`."""
    match = re.match(r"(?:(\d\d?)[ -])?([A-Za-z]{3})[a-z]*\.?(?: (\d\d?),?)?[ -](\d{4})", text)
    if not match or match[2].lower() not in _MONTHS or not (day := match[1] or match[3]):
        return text
    return f"{match[4]}-{_MONTHS.index(match[2].lower()) + 1}-{day}{text[match.end() :]}"


def duration(span: Any, name: str = "window") -> float:
    """The positive length of the option `name`: a number as it is, and otherwise seconds.

    >>> duration(90), duration(timedelta(hours=1)), duration("7d")
    (90.0, 3600.0, 604800.0)
    """
    if isinstance(span, str):
        if not (match := _SPAN.fullmatch(span)):
            rule = " must be a number, or one with s, m, h, d or w, such as 7d"
            raise InputError(Option(name), f"{rule}, not {span!r}")
        span = float(match[1]) * _SECONDS[match[2]]
    elif isinstance(span, timedelta):
        span = span.total_seconds()
    elif type(span).__name__ == "timedelta64":
        span = span / type(span)(1, "s")
    check_positive(name, span)
    return float(span)


def has_unit(span: Any) -> bool:
    """Whether a span is one of real time, and no number in the unit of a time column."""
    return span is not None and bool(re.search(r"[a-z]$|:", str(span)))
