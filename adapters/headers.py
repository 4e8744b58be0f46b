"""Which columns of a table hold an edge's ends and its weight."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from warmcut.core.base.errors import InputError, Option, WarmcutError

# The usual names of an edge's two ends, best first, as `plain_name` writes them.
_ENDS = [
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("src", "target"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("start", "end"),
    ("head", "tail"),
    ("subject", "object"),
]
# Two marks of a pair, and those that make it a mere series, such as V1, V2, V3.
_MARKS = [("1", "2", "0", "3"), ("a", "b", "c"), ("u", "v"), ("i", "j")]
_WEIGHTS = "weight", "weights", "edgeweight", "w"
_LIKELY_WEIGHTS = "weight value count score strength amount rating freq frequency similarity"
# Words in a column's name: for people, for things, and for a part that any node may play.
_PEOPLE = "user customer client person member author actor student patient buyer visitor player"
_THINGS = (
    "item product movie film book song track artist album paper article page post tag group topic "
    "category course store shop merchant business order event project repo game venue doc word "
    "gene drug disease"
)
_PARTS = (
    "friend follower followee followed following parent child manager boss supervisor mentor owner "
    "neighbor neighbour contact partner peer other related similar linked reply referrer referred "
    "caller callee sender receiver recipient left right first second in out ego alter rater ratee "
    "winner loser home away ref reference cited citing prev previous next source target from to "
    "opponent dup duplicate link citation dependency recommended"
)
_WORD = re.compile(r"[^\W\d_]+|\d+")
_NOT_ENDS = {"weight", "time", "timestamp", "op", "", "unnamed", "indexlevel0"}


class NoColumnError(InputError):
    """A column that was asked for is not there."""


class UnusedWeightWarning(WarmcutError, UserWarning):
    """Edges have no weights, but have something that may be meant as one."""


def plain_name(name: object) -> str:
    """A column's name without case, punctuation, a note in brackets or a Neo4j type."""
    text = re.sub(r"\(.*\)|(?<=\w):.*", "", str(name).casefold())
    return re.sub(r"[\W_]", "", text)


def words(name: object) -> tuple[str, ...]:
    return tuple(_WORD.findall(str(name).casefold()))


def known_ends(names: Sequence[Any]) -> tuple[Any, Any] | None:
    """The columns whose names say that they are the source and the target."""
    plain = {plain_name(name): name for name in reversed(names)}
    for source, target in _ENDS:
        # `start` and `end` alone are more often times than nodes.
        bare = [""] if source != "start" or len(names) == 2 else []
        for suffix in [*bare, "id", "node", "nodeid", "vertex", "name"]:
            if source + suffix in plain and target + suffix in plain:
                return plain[source + suffix], plain[target + suffix]
    return None


def paired_ends(names: Sequence[Any]) -> tuple[Any, Any] | None:
    """The one pair of names that differ only by a mark: `from_user` and `to_user`, `id1`, `id2`."""
    named = {words(name): name for name in names}

    def swapped(own: tuple[str, ...], mark: str, other: str) -> tuple[str, ...]:
        return tuple(other if word == mark else word for word in own)

    pairs = {
        (name, named[swapped(own, left, right)])
        for own, name in named.items()
        for left, right, *others in [*_ENDS, *_MARKS]
        if left in own and not {"date", "time", "year", "type"}.intersection(own)
        if swapped(own, left, right) in named
        if not any(swapped(own, left, other) in named for other in others)
    }
    # `node1` and `node2` are the ends, beside `node1_alias` and `node2_alias`.
    plainest = [
        pair for pair in pairs if all({*words(pair[0])} <= {*words(other)} for other, _ in pairs)
    ]
    return plainest[0] if len(plainest) == 1 else None


def are_two_kinds(source: object, target: object, numbered: bool = True) -> bool:
    """Whether the names of the ends suggest two kinds. Numbers coincide far sooner than names.

    >>> are_two_kinds("userId", "movieId"), are_two_kinds("user_id", "friend_id")
    (True, False)
    """
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)) for name in (source, target)]
    one, other = (
        {re.sub(r"(?<=...)(id|(?<![su])s)$", "", word) for word in words(x)} for x in names
    )
    people, things = ([bool(x & {*y.split()}) for x in (one, other)] for y in (_PEOPLE, _THINGS))
    if people == things[::-1] != things:
        return True
    if known_ends(names) or paired_ends(names) or (one | other) & {*_PARTS.split()}:
        return False
    if (one & other) - {"id", "key", "no", "number"} or all(people):
        return False
    short, long = sorted(map(plain_name, names), key=len)
    alike = short[:3] == long[:3] or short in long  # payer and payee; tweet and retweet
    keys = short[-2:] == long[-2:] == "id"
    return not alike and (keys or all(things) or (numbered and any(people + things)))


def hint_at_weight(names: Iterable[Any]) -> None:
    """Warn if one of the columns or attributes of edges that have no weights may be meant so."""
    for name in names:
        if {*words(name)} & {*_LIKELY_WEIGHTS.split()}:
            advice = Option("weight", name), " to use it, or ", Option("weight", None)
            hint = UnusedWeightWarning(f"{name!r} may be a weight, and is not read. Pass ", *advice)
            warnings.warn(hint, stacklevel=2)
            return


def find_column(names: Sequence[Any], wanted: Any, *, required: bool = True) -> Any:
    """The column called `wanted`, exactly or else in any letter case."""
    matches = [name for name in names if name == wanted]
    if not matches and plain_name(wanted):
        matches = [name for name in names if plain_name(name) == plain_name(wanted)]
    if len(matches) > 1:
        raise InputError(f"more than one column is called {wanted!r}: {_listed(matches)}")
    if not matches and required:
        raise NoColumnError(f"there is no column {wanted!r}; the columns are {_listed(names)}")
    return matches[0] if matches else None


def find_columns(
    names: Sequence[Any], source: Any, target: Any, weight: Any, shown: Sequence[Any]
) -> tuple[Any, Any, Any]:
    """The source, target and weight columns. Only the default weight column may be absent.

    They are among `names`, and an error lists all the columns, which are `shown`.
    """
    if weight == "weight":
        spare = [name for name in names if name not in (source, target)] if len(shown) > 2 else []
        found = (find_column(spare, usual, required=False) for usual in _WEIGHTS)
        weight = next(filter(None, found), None)
    elif weight is not None:
        weight = find_column(shown, weight)
    ends = [None if end is None else find_column(shown, end) for end in (source, target)]
    if None in ends:
        others = [name for name in names if name != weight and plain_name(name) not in _NOT_ENDS]
        guess = known_ends(names) or (others if len(others) == 2 else paired_ends(names) or [])
        spare = [name for name in guess if name not in ends]
        if len(spare) < ends.count(None):
            raise InputError(
                f"cannot tell which columns hold the two ends of an edge, among {_listed(shown)}. "
                "Name them with ",
                *(Option("source", ...), " and ", Option("target", ...)),
            )
        source, target = ends
        ends = [spare[0] if source is None else source, spare[-1] if target is None else target]
    if ends[0] == ends[1]:
        raise InputError(f"the source and the target are the same column, {ends[0]!r}")
    return find_column(names, ends[0]), find_column(names, ends[1]), weight


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:12]) + (", …" if len(names) > 12 else "")
