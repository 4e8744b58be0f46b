"""The options of `warmcut serve` that each edges topic may have for itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from warmcut.adapters.options import GraphOptions
from warmcut.adapters.times import UNITS
from warmcut.cli.service_options import Pairs, last_of
from warmcut.core.base.checks import check_choice
from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.service.records.layout import FORMATS, OPTIONAL, Layout
from warmcut.streaming.service.settings import Input

_ENDS = "source-type", "target-type"
_VALUES = "format", "time-unit", "initial", *_ENDS
_TABLES = {"field": "fields", "where": "where", "initial-column": "initial_columns"}
_CHOICES = {"format": FORMATS, "time-unit": tuple(UNITS), "optional-field": OPTIONAL}


@dataclass(frozen=True)
class TopicOptions:
    format: str
    fields: Pairs
    optional_fields: Sequence[str]
    where: Pairs
    time_unit: str
    initial: str | None
    initial_columns: Pairs
    ends: Mapping[str, str] = field(default_factory=dict)
    """The `source_type` and the `target_type`."""

    @property
    def types(self) -> tuple[str, str] | None:
        return LiveSettings.of(**self.ends, text_ids=True).types

    def input(self, is_alone: bool) -> Input:
        layout = Layout(self.format, last_of(self.fields), self.where, self.time_unit)
        return Input(layout, self.optional_fields, None if is_alone else self.types)

    def changed(self, topic: str, setting: str, values: list[str]) -> "TopicOptions":
        name, dot, key = setting.partition(".")
        name = name.replace("_", "-")
        for value in values if name in _CHOICES else ():
            check_choice(name.replace("-", "_"), value, _CHOICES[name])
        change: dict[str, Any]
        if name in _TABLES and key:
            change = {_TABLES[name]: getattr(self, _TABLES[name]) | {key: values}}
        elif name in _VALUES and values and not dot:
            change = {name.replace("-", "_"): values[-1]}
            change = {"ends": {**self.ends, **change}} if name in _ENDS else change
        elif name == "optional-field" and not dot:
            change = {"optional_fields": values}
        else:
            known = ", ".join([*_VALUES, "optional-field", *(f"{n}.NAME" for n in _TABLES)])
            raise InputError(f"the topic {topic!r} has no setting {setting!r}, only {known}")
        return replace(self, **change)


def by_topic(
    topics: Sequence[str], shared: TopicOptions, meaning: GraphOptions, own: Pairs
) -> Mapping[str, TopicOptions]:
    """The `shared` options and node types, and over them each topic's `own`."""
    if shared.initial and len(topics) > 1:
        raise InputError("an export belongs to one topic: ", Option("topic", "TOPIC.initial=FILE"))
    ends = dict(zip(("source_type", "target_type"), meaning.types or (), strict=False))
    found = dict.fromkeys(topics, replace(shared, ends=ends))
    for name, values in own.items():
        # A topic's name may hold dots, and begin with another's.
        topic = max(
            (topic for topic in topics if name.startswith(f"{topic}.")), key=len, default=""
        )
        if not topic:
            begins = f" {name} must begin with one of the edge topics, {', '.join(topics)}"
            raise InputError(Option("topic"), begins)
        found[topic] = found[topic].changed(topic, name.removeprefix(f"{topic}."), values)
    if any(options.ends for options in found.values()):
        for topic, options in found.items():
            if len(options.ends) < len(_ENDS):
                raise InputError(f"the topic {topic!r} needs a source-type and a target-type too")
    return found
