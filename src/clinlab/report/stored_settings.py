"""A stored run's config, read as today's settings, so that runs from different releases can be compared."""

from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, get_args, get_origin

import orjson
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from clinlab.core.components import ComponentSettings
from clinlab.core.effects import NO_EFFECT, inactive_keys, keys_without_effect, read_stored
from clinlab.core.errors import ClinlabError
from clinlab.core.nested import flatten


@dataclass(frozen=True)
class StoredSettings:
    """One run's settings, and which of them the run read."""

    settings_class: type[BaseModel]
    nested: Mapping[str, Any]
    """The config as today's settings hold it, without the keys of the kinds that were not chosen."""
    unread: Container[str]
    """The keys that were inactive in this run or never affect a result. The keys under them are not listed."""

    @classmethod
    def read(cls, settings_class: type[BaseModel], config: Mapping[str, Any]) -> "StoredSettings":
        """A config that is not valid today, for example because its plug-in is gone, is taken as it was stored."""
        try:
            settings = read_stored(settings_class, config)
        except (ValueError, ClinlabError):
            no_effect = {key for key, field in _declared_fields(settings_class) if NO_EFFECT in field.metadata}
            return cls(settings_class, config, no_effect)
        unread = keys_without_effect(settings) | inactive_keys(settings).keys()
        return cls(settings_class, settings.model_dump(mode="json"), unread)

    @cached_property
    def values(self) -> dict[str, Any]:
        """`nested`, by dotted key."""
        return leaves(self.nested)

    def is_active(self, key: str) -> bool:
        """Whether the run read this key. A key that only another kind of component has was not read."""
        if is_under(key, self.unread):
            return False
        section = self.nested
        path: list[str] = []
        for name in key.split("."):
            if not isinstance(section, Mapping):
                break
            if name not in section:
                # In a free mapping, such as `options`, leaving a key out is a choice. In a section of settings it
                # only means that this run's kind, or its release, has no such key.
                return ".".join(path) not in _sections(self.settings_class)
            section = section[name]
            path.append(name)
        return True


class StoredSettingsReader:
    """Reads the configs of one study. Runs that differ only in the `ignored` keys are validated once."""

    def __init__(self, settings_class: type[BaseModel], ignored: Collection[str]) -> None:
        self.settings_class, self.ignored = settings_class, ignored
        self._known: dict[bytes, StoredSettings] = {}

    def read(self, config: Mapping[str, Any]) -> StoredSettings:
        """Under the ignored keys, the result may hold another run's values."""
        identity = orjson.dumps({key: value for key, value in config.items() if key not in self.ignored})
        if identity not in self._known:
            self._known[identity] = StoredSettings.read(self.settings_class, config)
        return self._known[identity]


def leaves(nested: Mapping[str, Any]) -> dict[str, Any]:
    """Each value under its dotted key. An empty mapping has no values, so it gets no key."""
    return {key: value for key, value in flatten(nested).items() if value != {}}


def is_under(key: str, parents: Container[str]) -> bool:
    """Whether a dotted key is one of the parents, or lies under one."""
    while key and key not in parents:
        key = key.rpartition(".")[0]
    return bool(key)


@cache
def _sections(settings_class: type[BaseModel]) -> set[str]:
    """The dotted keys that hold settings with fixed names. The whole config has the empty key."""
    return {key.rpartition(".")[0] for key, _ in _declared_fields(settings_class)}


@cache
def _declared_fields(settings_class: type[BaseModel]) -> list[tuple[str, FieldInfo]]:
    """Every field by its dotted key, with those of nested settings and of all built-in components."""
    fields = list(settings_class.model_fields.items())
    if issubclass(settings_class, ComponentSettings):
        registry = settings_class.registry
        for own in filter(None, (getattr(registry.load(kind), "Settings", None) for kind in registry.built_in)):
            fields += own.model_fields.items()
    return fields + [
        (f"{name}.{key}", inner)
        for name, field in fields
        for nested in _settings_classes(field.annotation)
        for key, inner in _declared_fields(nested)
    ]


def _settings_classes(annotation: Any) -> Iterator[type[BaseModel]]:
    """The settings that a field with this annotation may hold directly, and not inside a list or a mapping."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    elif not (isinstance(origin := get_origin(annotation), type) and issubclass(origin, Container)):
        for option in get_args(annotation):
            yield from _settings_classes(option)
