"""Checks of users' arguments, with messages that name them."""

import math
import secrets
from collections.abc import Sequence
from numbers import Integral, Real

from warmcut.core.base.errors import InputError, Option


def check_integer(name: str, value: object, least: int, most: float = math.inf) -> None:
    if type(value) is bool or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(Option(name), f" must be an integer {span}, not {value!r}")


def check_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(Option(name), f" must be a positive number, not {value!r}")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(
            Option(name), f" must be one of {', '.join(map(repr, choices))}, not {value!r}"
        )


def checked_seed(seed: object) -> int:
    """Any integer, as a seed below 2⁶³. None draws one."""
    if seed is None:
        return secrets.randbits(63)
    if isinstance(seed, bool) or not isinstance(seed, Integral):
        raise InputError(Option("seed"), f" must be an integer or None, not {seed!r}")
    return int(seed) % 2**63
