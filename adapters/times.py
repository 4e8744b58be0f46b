"""Moments and spans of time, as seconds. Nothing heavy is imported here."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

from warmcut.core.base.checks import check_positive
from warmcut.core.base.errors import InputError, Option

UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
"""How many of each make a second."""

_SPAN = re.compile(r"(\d+\.?\d*(?:e[+-]?\d+)?|\.\d+) ?([smhdw]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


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
