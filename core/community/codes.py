"""What a split saves in describing a graph, for many graphs at once."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.groups import group_sums
from warmcut.core.community.block_model import information_of_each


class Parts(NamedTuple):
    """The totals of the parts of several graphs. `owner` is each part's graph."""

    owner: Indices
    size: Floats
    volume: Floats
    cut: Floats

    def total(self, values: Floats) -> Floats:
        return group_sums(self.owner, values)

    def edge_code_saving(self, edges: Floats) -> Floats:
        """The nats that a block model saves on each graph's `edges`, less those of its labels.

        A random graph has no split that saves any: there are too few for one to be so lucky.
        """
        labels = x_log_x(self.total(self.size)) - self.total(x_log_x(self.size))
        return edges * information_of_each(self.volume, self.cut, self.owner) - labels

    def walk_code_saving(self, visits: Floats) -> Floats:
        """The share by which the parts shorten each graph's map equation (Rosvall and Bergstrom,
        2008). `visits` is its Σ d log d over the nodes."""
        split = x_log_x(self.total(self.cut)) + self.total(module_code(self.volume, self.cut))
        return 1 - (split - visits) / (x_log_x(self.total(self.volume)) - visits)

    def walk_code_change(self, one: Indices, other: Indices, link: Floats) -> Floats:
        """What uniting each `one` with its `other` would add to the map equation."""
        exits, own = self.total(self.cut)[self.owner[one]], module_code(self.volume, self.cut)
        volume, cut = self.volume[one] + self.volume[other], self.cut[one] + self.cut[other]
        united = x_log_x(exits - 2 * link) + module_code(volume, cut - 2 * link)
        return np.asarray(united - x_log_x(exits) - own[one] - own[other])

    def pairs(self, one: Indices, other: Indices, link: Floats) -> "Parts":
        """Each `one` and its `other` as a graph of their own."""
        both, cut = np.concatenate([one, other]), np.tile(link, 2)
        owner = np.tile(np.arange(len(one), dtype=np.int32), 2)
        return Parts(owner, self.size[both], self.volume[both] - self.cut[both] + cut, cut)


def x_log_x(values: Floats) -> Floats:
    return np.asarray(values * np.log(np.where(values > 0, values, 1)))


def module_code(volume: Floats, cut: Floats) -> Floats:
    return x_log_x(volume + cut) - 2 * x_log_x(cut)
