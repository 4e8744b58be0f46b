"""What local moves and merges optimise: modularity, or the ratio cut."""

from typing import NamedTuple

from warmcut.core.base.compiled import inlined


class Objective(NamedTuple):
    """Under modularity a node's mass is its degree; under the ratio cut it is 1."""

    ratio: bool
    penalty: float  # modularity's resolution, over the sum of all degrees

    @classmethod
    def modularity(cls, volume: float, resolution: float = 1.0) -> "Objective":
        return cls(False, float(resolution / volume))

    @classmethod
    def ratio_cut(cls) -> "Objective":
        return cls(True, 0.0)


@inlined
def join_gain(
    objective: Objective, link: float, mass: float, cut: float, other_mass: float, other_cut: float
) -> float:
    """The gain from uniting two sets of nodes that share the weight `link`.

    A set's `cut` is the weight that leaves it. Modularity's gain is in units of weight.
    """
    if not objective.ratio:
        return link - objective.penalty * mass * other_mass
    return cut / mass + other_cut / other_mass - (cut + other_cut - 2 * link) / (mass + other_mass)
