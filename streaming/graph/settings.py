"""What a live graph's rows mean, and how it is clustered."""

from dataclasses import dataclass, field
from typing import Any, Self

from warmcut.adapters.options import GraphOptions
from warmcut.adapters.times import duration, has_unit
from warmcut.core.base.checks import check_integer
from warmcut.core.base.errors import InputError, Option
from warmcut.core.methods.options import MethodOptions
from warmcut.streaming.graph.objects import from_plain, to_plain

# The keywords of `LiveClustering`. They are also the names of the settings in a saved state.
_OF_METHOD = "k", "seed", "resolution", "min_cluster_size", "iterations"
_OF_GRAPH = "repeats", "source_type", "target_type", "ignore_nodes", "max_degree"
_OWN = "window", "text_ids", "hierarchical", "max_cluster_size"

FLAT_ONLY, HIERARCHICAL = " is for flat labels, and cannot go with ", Option("hierarchical", True)


@dataclass(frozen=True)
class LiveSettings(GraphOptions):
    """See `LiveClustering` for the meaning of each."""

    window: Any = None  # a float once it is checked, or None
    text_ids: bool = False
    method: MethodOptions = field(default_factory=MethodOptions)
    hierarchical: bool = False
    max_cluster_size: int | None = None
    window_in_seconds: bool = field(default=False, compare=False)  # it was given with a unit

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.text_ids and ":" in "".join(self.types or ()):
            raise InputError("a node type must not hold ':', which separates it from the id")
        source_type, target_type = self.types or (None, None)
        vars(self).update(source_type=source_type, target_type=target_type, bipartite=False)
        window = None if self.window is None else duration(self.window)
        in_seconds = self.window_in_seconds or has_unit(self.window)
        vars(self).update(window=window, text_ids=bool(self.text_ids), window_in_seconds=in_seconds)
        if (most := self.max_cluster_size) is not None:
            check_integer("max_cluster_size", most, least=1)
            if not self.hierarchical:
                raise InputError(Option("max_cluster_size"), " needs ", HIERARCHICAL)
        vars(self).update(hierarchical=bool(self.hierarchical), max_cluster_size=most and int(most))
        for name in ("k", "resolution", "min_cluster_size", "iterations") * self.hierarchical:
            if getattr(self.method, name) != getattr(MethodOptions, name):
                raise InputError(Option(name), FLAT_ONLY, HIERARCHICAL)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """The settings that these arguments of `LiveClustering` give."""
        method = {name: keywords.pop(name) for name in _OF_METHOD if name in keywords}
        return cls(**keywords, method=MethodOptions(**method))

    def keywords(self) -> dict[str, Any]:
        """The arguments of `LiveClustering` that give these settings."""
        method = {name: getattr(self.method, name) for name in _OF_METHOD}
        others = {name: getattr(self, name) for name in _OF_GRAPH + _OWN}
        return method | others | {"ignore_nodes": sorted(self.ignore_nodes, key=repr)}

    def conflicts(self, saved: "LiveSettings") -> list[str]:
        """The settings that cannot replace the `saved` ones, as the stored rows would not fit."""
        names = [n for n in (*_OF_GRAPH, "text_ids") if getattr(self, n) != getattr(saved, n)]
        # What has expired is gone, and without a window no times were kept.
        is_shorter = self.window and saved.window and self.window < saved.window
        return names + ["window"] * (self.window != saved.window and not is_shorter)

    @property
    def nesting(self) -> tuple[bool, int | None]:
        return self.hierarchical, self.max_cluster_size

    def reading(self) -> dict[str, Any]:
        """The arguments of `to_graph` that say what a row means."""
        if self.types == GraphOptions(bipartite=True).types:  # which any kind of graph may be
            return {"repeats": self.repeats, "bipartite": True}
        return {name: getattr(self, name) for name in ("repeats", "source_type", "target_type")}

    def to_plain(self) -> dict[str, Any]:
        keywords = self.keywords()
        keywords["ignore_nodes"] = list(map(to_plain, keywords["ignore_nodes"]))
        return keywords | {"window_in_seconds": self.window_in_seconds}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """A setting that did not exist yet when they were saved has its default."""
        if unknown := sorted(plain.keys() - {*_OF_METHOD, *_OF_GRAPH, *_OWN, "window_in_seconds"}):
            raise InputError(f"the saved setting {unknown[0]!r} needs a newer warmcut")
        return cls.of(**plain | {"ignore_nodes": list(map(from_plain, plain["ignore_nodes"]))})
