"""Reading and changing nested configs by dotted keys, such as `strategy.kind`."""

from collections.abc import Container, Iterator, Mapping
from copy import deepcopy
from typing import Any

_ABSENT = object()


def flatten(config: Any, ignored: Container[str] = (), *, separator: str = ".", lists: bool = False) -> dict[str, Any]:
    """Each value of a nested config under its dotted key, in order, without the `ignored` keys and all under them.

    A list is one value, unless `lists` asks for a key for each of its items. An empty mapping is a value too.
    """

    def items(value: Any, key: str) -> Iterator[tuple[str, Any]]:
        if key in ignored:
            return
        if isinstance(value, Mapping) and (value or not key):
            children = list(value.items())
        elif lists and isinstance(value, list | tuple) and value:
            children = list(enumerate(value))
        else:
            yield key, value
            return
        for name, child in children:
            yield from items(child, f"{key}{separator}{name}" if key else str(name))

    return dict(items(config, ""))


def value_at(config: Any, key: str, default: Any = None) -> Any:
    for part in key.split("."):
        if not isinstance(config, Mapping) or part not in config:
            return default
        config = config[part]
    return config


def has_key(config: Any, key: str) -> bool:
    return value_at(config, key, _ABSENT) is not _ABSENT


def with_values(config: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a nested config in which these dotted keys are set."""
    changed = deepcopy(dict(config))
    for key, value in values.items():
        *parents, name = key.split(".")
        section = changed
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = value
    return changed
