"""Which settings affect a run's result.

A setting says so itself, with a marker in its annotation. A setting without a marker always counts:

    server_lr: Annotated[float, ActiveIf(lambda own: own.server_optimizer == "adam", "server_optimizer=none")] = 4e-4
    timeout: Annotated[float, NO_EFFECT] = 300
    respell: Annotated[bool, Neutral(False)] = True
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from clinlab.core.nested import flatten, has_key, with_values

Marker = TypeVar("Marker")
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class ActiveIf:
    """Marks a setting that is read only under a condition. Otherwise it is no part of the run's identity."""

    condition: Callable[[Any], object]
    """It is given the settings object that has the marked field."""
    otherwise: str
    """Why the setting is not read, for a user who sweeps it. It may name that object's fields: "llm={llm.kind}"."""
    keys: tuple[str, ...] = ()
    """If the marked field holds settings, the condition may apply to these of them alone."""


@dataclass(frozen=True)
class Neutral:
    """Marks a setting whose default is not what runs did before the setting existed, and gives the value that is.

    A stored run that lacks the key is taken to have had this value. Without the marker, it had the default.
    """

    value: Any


class NoEffect:
    """Marks a setting that never changes a result, such as a folder or a timeout. Use the instance NO_EFFECT."""


NO_EFFECT = NoEffect()


def inactive_keys(settings: BaseModel) -> dict[str, str]:
    """The dotted keys that nothing reads under these settings, each with the reason."""
    reasons: dict[str, str] = {}
    for key, marker, owner in _marked(settings, ActiveIf):
        if not marker.condition(owner):
            for inactive in [f"{key}.{inner}" for inner in marker.keys] or [key]:
                reasons.setdefault(inactive, marker.otherwise.format_map(vars(owner)))
    return reasons


def keys_without_effect(settings: BaseModel) -> set[str]:
    """The dotted keys that never change a result."""
    return {key for key, _, _ in _marked(settings, NoEffect)}


def neutral_values(settings: BaseModel) -> dict[str, Any]:
    """For each key whose default is not what runs did before it existed, the value that is."""
    return {key: marker.value for key, marker, _ in _marked(settings, Neutral)}


def read_stored(model: type[Model], config: Mapping[str, Any]) -> Model:
    """The settings of a stored config. A key that was added after it gets the value that describes what its run did."""
    settings = model.model_validate(config)
    added = {key: value for key, value in neutral_values(settings).items() if not has_key(config, key)}
    return model.model_validate(with_values(config, added)) if added else settings


def effective_values(settings: BaseModel) -> dict[str, Any]:
    """Every value that shapes the result, by its dotted key."""
    return flatten(settings.model_dump(), inactive_keys(settings).keys() | keys_without_effect(settings), lists=True)


def _marked(settings: BaseModel, kind: type[Marker], prefix: str = "") -> Iterator[tuple[str, Marker, BaseModel]]:
    """Each marker of one kind, with its field's dotted key and the object that has the field. Outer ones come first."""
    for name, marker in _markers(type(settings)):
        if isinstance(marker, kind):
            yield prefix + name, marker, settings
    for name, value in vars(settings).items():
        children = {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
        for key, child in children.items():
            if isinstance(child, BaseModel):
                yield from _marked(child, kind, f"{prefix}{key}.")


@cache
def _markers(model: type[BaseModel]) -> list[tuple[str, object]]:
    return [(name, marker) for name, field in model.model_fields.items() for marker in field.metadata]
