"""The Leiden algorithm (Traag, Waltman and van Eck, 2019), with moves on the way down as well."""

from warmcut.core.base.groups import label_count, spread
from warmcut.core.community.level import AnyLevel, Labels, Random
from warmcut.core.community.moves import Rules


def leiden_iteration(level: AnyLevel, labels: Labels, rules: Rules, rng: Random) -> Labels:
    """Move nodes, then groups of nodes, then groups of those, and back down."""
    below = []
    while True:
        labels = level.move(labels, rules, rng)
        groups = level.refine(labels, rules.objective, rng)
        if level.ask(label_count, groups) == level.n:
            break
        below.append((level, groups))
        level, labels = level.contract(groups, labels)
    for level, groups in reversed(below):
        labels = level.move(level.run(spread, labels, groups), rules)
    return labels
