"""What a live graph's rows mean, and how it is clustered. Fixed for its whole life."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

from warmcut.adapters.nodes import node_types
from warmcut.core.base.errors import InputError
from warmcut.streaming.graph.objects import from_plain, to_plain


def duration(length: Any) -> Any:
    """A timedelta as seconds, and a number as it is."""
    if isinstance(length, np.timedelta64):
        return length / np.timedelta64(1, "s")
    return length.total_seconds() if isinstance(length, timedelta) else length


@dataclass(frozen=True)
class Settings:
    """See `LiveClustering` for the meaning of each."""

    k: int | None
    seed: int
    repeats: str
    window: float | None
    source_type: str | None
    target_type: str | None
    ignore_nodes: tuple[Hashable, ...]
    max_degree: int | None
    resolution: float
    text_ids: bool

    def __post_init__(self) -> None:
        self._positive("k", int, optional=True)
        self._positive("max_degree", int, optional=True)
        self._positive("window", float, optional=True)
        self._positive("resolution", float, optional=False)
        if not isinstance(self.seed, Integral):
            raise InputError(f"seed must be an integer, not {self.seed!r}")
        object.__setattr__(self, "seed", int(self.seed) % 2**63)
        if self.repeats not in ("sum", "last"):
            raise InputError(f"repeats must be 'sum' or 'last', not {self.repeats!r}")
        if ":" in "".join(self.types or ()) and self.text_ids:
            raise InputError("a node type must not hold ':', which separates it from the id")

    @property
    def types(self) -> tuple[str, str] | None:
        return node_types(self.source_type, self.target_type)

    def as_dict(self) -> dict[str, Any]:
        """The settings as plain JSON."""
        return vars(self) | {"ignore_nodes": [to_plain(node) for node in self.ignore_nodes]}

    @staticmethod
    def arguments(plain: dict[str, Any]) -> dict[str, Any]:
        """The arguments of `LiveClustering`, from what `as_dict` gave."""
        return plain | {"ignore_nodes": list(map(from_plain, plain["ignore_nodes"]))}

    def _positive(self, name: str, kind: type, optional: bool) -> None:
        """Check a number, and store it as Python's own `kind`."""
        value: Any = getattr(self, name)
        if value is None and optional:
            return
        allowed, noun = (Integral, "integer") if kind is int else (Real, "number")
        if isinstance(value, bool) or not (
            isinstance(value, allowed) and 0 < float(value) < math.inf
        ):
            raise InputError(f"{name} must be a positive {noun}, not {value!r}")
        object.__setattr__(self, name, kind(value))
