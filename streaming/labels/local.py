"""The kernels that keep labels and the clusters' totals up to date, a few nodes at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.adjacency import Adjacency, prefetch_row
from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import find_root
from warmcut.core.base.simd import prefetch
from warmcut.streaming.graph.growing import Changes

# What has happened to a node since the last epoch.
CHANGED, LOST_AN_EDGE = 1, 2
QUEUED = -2
# A provisional node is placed anew when this share of its weight has changed.
_PLACE_AT = 0.2
_TIE = 1e-9
_AHEAD = 16


class Labels(NamedTuple):
    """The arrays of a `Membership`."""

    labels: Indices
    provisional: Flags
    founder: Flags
    touched: NDArray[np.uint8]
    unseen: Floats
    size: Indices
    founders: Indices
    mass: Floats
    inside: Floats
    drift: Floats


@bare_kernel
def note(
    changes: Changes, degree: Floats, own: Labels, arrived: Indices, unsure: Indices
) -> tuple[int, int, float]:
    """Returns the numbers of nodes put in `arrived` and `unsure`, and the weight that changed."""
    arrivals, found, changed = 0, 0, 0.0
    for at in range(len(changes.source)):
        ahead = min(at + _AHEAD, len(changes.source) - 1)
        for node in (changes.source[ahead], changes.target[ahead]):
            prefetch(own.labels, node)
            prefetch(own.unseen, node)
            prefetch(own.touched, node)
        source, target = changes.source[at], changes.target[at]
        change = changes.after[at] - changes.before[at]
        if change == 0 or source == target:
            continue
        changed += abs(change)
        is_inside = own.labels[source] == own.labels[target] >= 0
        if is_inside:
            own.inside[own.labels[source]] += change
        for node in (source, target):
            label = own.labels[node]
            own.unseen[node] += abs(change)
            own.touched[node] |= CHANGED | LOST_AN_EDGE * (is_inside and changes.after[at] == 0)
            if label >= 0:
                own.mass[label] += change
                own.drift[label] += abs(change)
            elif label == -1 and degree[node] > 0:
                own.labels[node], own.unseen[node], arrived[arrivals] = QUEUED, 0, node
                arrivals += 1
    for at in range(len(changes.source)):
        for node in (changes.source[at], changes.target[at]):
            label = own.labels[node]
            if label >= 0 and changes.after[at] == 0 and degree[node] == 0:
                _leave(own, node)
            elif own.provisional[node] and own.unseen[node] > _PLACE_AT * degree[node] > 0:
                own.unseen[node], unsure[found] = 0, node
                found += label >= 0
    return arrivals, found, changed


@bare_kernel
def gathered(changes: Changes, degree: Floats, own: Labels) -> float:
    """The new weight between clusters whose two ends are both new, or mostly changed."""
    weight = 0.0
    for at in range(len(changes.source)):
        source, target = changes.source[at], changes.target[at]
        counts = own.labels[source] != own.labels[target]
        for node in (source, target):
            counts &= own.provisional[node] or 2 * own.unseen[node] > degree[node]
        weight += max(changes.after[at] - changes.before[at], 0.0) * counts
    return weight


@inlined
def _leave(own: Labels, node: int) -> None:
    label = own.labels[node]
    own.size[label] -= 1
    own.founders[label] -= own.founder[node]
    own.labels[node], own.founder[node] = -1, False


@inlined
def _transfer(graph: Adjacency, own: Labels, node: int, label: int) -> None:
    old, lost, gained = own.labels[node], 0.0, 0.0
    for edge in range(graph.start[node], graph.end[node]):
        lost += graph.weights[edge] * (own.labels[graph.neighbours[edge]] == old)
        gained += graph.weights[edge] * (own.labels[graph.neighbours[edge]] == label)
    if old >= 0:
        _leave(own, node)
        own.mass[old] -= graph.degree[node]
        own.inside[old] -= lost
    own.labels[node] = label
    own.size[label] += 1
    own.mass[label] += graph.degree[node]
    own.inside[label] += gained


@bare_kernel
def transfer_all(graph: Adjacency, own: Labels, nodes: Indices, labels: Indices) -> None:
    for at, node in enumerate(nodes):
        prefetch_row(graph, nodes, at)
        _transfer(graph, own, node, labels[at])


@inlined
def _vote(
    graph: Adjacency, own: Labels, penalty: float, node: int, cost: float, links: Floats
) -> int:
    """The best cluster among the labelled neighbours, or -1. Leaving its own has a `cost`."""
    degree, best, best_gain = graph.degree[node], -1, -np.inf
    for_staying = cost + degree * (penalty * degree + _TIE)
    for edge in range(graph.start[node], graph.end[node]):
        label = own.labels[graph.neighbours[edge]]
        if label >= 0:
            links[label] += graph.weights[edge]
            gain = links[label] - penalty * degree * own.mass[label]
            gain += for_staying * (label == own.labels[node])
            if gain > best_gain:
                best, best_gain = label, gain
    for edge in range(graph.start[node], graph.end[node]):
        links[max(own.labels[graph.neighbours[edge]], 0)] = 0
    return best


@bare_kernel
def move(
    graph: Adjacency,
    own: Labels,
    penalty: float,
    nodes: Indices,
    costs: Floats,
    may_empty: bool,
    links: Floats,
) -> None:
    """One local move for each of `nodes`."""
    for at, node in enumerate(nodes):
        prefetch_row(graph, nodes, at)
        if may_empty or own.size[own.labels[node]] > 1:
            best = _vote(graph, own, penalty, node, costs[at], links)
            if best != own.labels[node]:
                _transfer(graph, own, node, best)


@inlined
def _lightest(own: Labels) -> int:
    lightest = -1
    for label in range(len(own.size)):
        if own.size[label] and (lightest < 0 or own.mass[label] < own.mass[lightest]):
            lightest = label
    return lightest


@bare_kernel
def place(
    graph: Adjacency,
    own: Labels,
    penalty: float,
    arrived: Indices,
    first_spare: int,
    queue: Indices,
    links: Floats,
) -> int:
    """Spread labels into the `arrived` nodes, breadth first. An island takes a spare cluster, or
    shares the lightest when there is none. Returns the number of spare clusters taken."""
    head = tail = founded = 0
    for node in arrived:
        if _vote(graph, own, penalty, node, 0.0, links) >= 0:
            own.labels[node], queue[tail] = QUEUED, node
            tail += 1
    island = 0
    while head < len(arrived):
        if head == tail:
            while own.labels[arrived[island]] >= 0:
                island += 1
            queue[tail], tail = arrived[island], tail + 1
        node = queue[head]
        label = _vote(graph, own, penalty, node, 0.0, links)
        if label < 0 and first_spare + founded < len(own.size):
            label, founded = first_spare + founded, founded + 1
        _transfer(graph, own, node, label if label >= 0 else _lightest(own))
        for edge in range(graph.start[node], graph.end[node]):
            if own.labels[graph.neighbours[edge]] == -1:
                own.labels[graph.neighbours[edge]], queue[tail] = QUEUED, graph.neighbours[edge]
                tail += 1
        head += 1
    return founded


class Fronts(NamedTuple):
    """Searches that spread through their clusters in step, and unite where they meet."""

    of_node: Indices  # 1 + the search that reached the node; 0 before and afterwards
    queue: Indices  # starts with one node for each search
    parent: Indices  # of each search
    waiting: Indices  # its nodes in the queue
    apart: Indices  # the searches in each cluster that have not met
    is_island: Flags  # for each search: it has seen no other cluster, and islands may stay


@bare_kernel
def find_broken(graph: Adjacency, labels: Indices, fronts: Fronts, broken: Flags) -> int:
    """Mark each cluster in which a search runs dry before it has met all the others.

    Returns the number of such searches, those on islands included.
    """
    of_node, queue, parent, waiting, apart, is_island = fronts
    head, tail, dry = 0, len(parent), 0
    for search in range(tail):
        of_node[queue[search]] = search + 1
    while head < tail:
        node, head = queue[head], head + 1
        label = labels[node]
        if apart[label] < 2 or broken[label]:
            continue
        search = find_root(parent, of_node[node] - 1)
        for edge in range(graph.start[node], graph.end[node]):
            other = graph.neighbours[edge]
            if labels[other] != label:
                is_island[search] = False
                continue
            if not of_node[other]:
                of_node[other], queue[tail], tail = search + 1, other, tail + 1
                waiting[search] += 1
                continue
            met = find_root(parent, of_node[other] - 1)
            if met != search:
                parent[met] = search
                waiting[search] += waiting[met]
                is_island[search] &= is_island[met]
                apart[label] -= 1
        waiting[search] -= 1
        if waiting[search] == 0:
            broken[label] = apart[label] > 1 and not is_island[search]
            dry += apart[label] > 1
            apart[label] -= 1
    for at in range(tail):
        of_node[queue[at]] = 0
    return dry
