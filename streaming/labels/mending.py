"""Labels that a batch left when it ran out of memory."""

from warmcut.streaming.labels.local import QUEUED
from warmcut.streaming.labels.membership import Membership


def make_whole(members: Membership, slots: int) -> None:
    """Let `members` follow that batch again. Each of its arrays may have grown, or not yet."""
    members.labels = members.labels[: len(members.unseen)]
    members.grow(slots)
    members.labels[members.labels == QUEUED] = -1
    count = min(len(members.ids), len(members.drift))
    for name in "ids", "parent", "settled_size", "settled_inside", "drift":
        setattr(members, name, getattr(members, name)[:count])
    members.next_id = max(members.next_id, int(members.ids.max(initial=-1)) + 1)
    members.recount()
