"""How a graph is to be clustered, checked once for every entry point."""

from dataclasses import dataclass
from typing import Literal, get_args

from warmcut.core.base.checks import check_choice, check_integer, check_positive, checked_seed
from warmcut.core.base.choices import MethodName, ObjectiveName, Rounding
from warmcut.core.base.errors import InputError


@dataclass(frozen=True)
class MethodOptions:
    """The arguments of `warmcut.cluster`. For the seed None, one is drawn."""

    k: int | None = None
    objective: ObjectiveName = "normalized"
    method: MethodName = "compressive"
    resolution: float = 1.0
    min_cluster_size: int = 1
    sample: int | Literal["all"] | None = None
    rounding: Rounding | None = None
    seed: int = 0
    iterations: int | None = None

    def __post_init__(self) -> None:
        if self.k is not None:
            check_integer("k", self.k, least=1)
        check_choice("objective", self.objective, get_args(ObjectiveName))
        check_choice("method", self.method, get_args(MethodName))
        check_positive("resolution", self.resolution)
        check_integer("min_cluster_size", self.min_cluster_size, least=1)
        if self.k is not None and self.min_cluster_size > 1:
            raise InputError("min_cluster_size applies only when k is left to be chosen")
        if self.iterations is not None:
            check_integer("iterations", self.iterations, least=1)
            if not self.is_default_method:
                raise InputError("iterations applies only to the default method and objective")
        if self.sample is not None and self.method != "textbook":
            raise InputError("sample applies only to the method 'textbook'")
        if self.rounding is not None:
            check_choice("rounding", self.rounding, get_args(Rounding))
            if self.method != "exact":
                raise InputError("rounding applies only to the method 'exact'")
        vars(self).update(
            k=self.k and int(self.k),
            resolution=float(self.resolution),
            min_cluster_size=int(self.min_cluster_size),
            seed=checked_seed(self.seed),
        )

    @property
    def is_default_method(self) -> bool:
        return (self.method, self.objective) == ("compressive", "normalized")

    def check_room(self, linked: int) -> None:
        if self.k is not None and self.k > linked:
            raise InputError(f"k is {self.k:,}, but only {linked:,} nodes have edges")
