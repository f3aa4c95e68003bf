"""The settings of a config group whose `kind` chooses a component, such as a strategy or a dataset.

The group's class holds the keys that all kinds share. A component adds its own in a nested class:

    class Scaffold(FedAvg):
        class Settings(FedAvg.Settings):
            global_lr: PositiveFloat = 1.0

A study declares the group as `strategy: StrategySettings = default_kind()`.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import Field, GetCoreSchemaHandler, create_model
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

from clinlab.core.plugins import Registry
from clinlab.core.settings import Settings


class Exclusive:
    """Marks a component's setting that is refused, and not passed over, when another kind is chosen. Use EXCLUSIVE.

    It suits the path of an input: a user who gives one does not expect a run on other data.
    """


EXCLUSIVE = Exclusive()


class ComponentSettings(Settings):
    """The base of a group's settings. Build one with `of`, which gives it the keys of its kind."""

    registry: ClassVar[Registry]
    group: ClassVar[str]
    """The group's key in a config, for messages."""
    plain_kinds: ClassVar[tuple[str, ...]] = ()
    """Kinds that have no class of their own, such as none."""

    kind: str

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler, /) -> core_schema.CoreSchema:
        """As a field of other settings, it is built by `of`, and written out with the keys of its kind."""
        if handler.field_name is None:
            return handler(source)

        def build(given: Any) -> ComponentSettings:
            if isinstance(given, Mapping):
                return cls.of(**{str(name): value for name, value in given.items()})
            return cls.model_validate(given)

        return core_schema.no_info_plain_validator_function(build, serialization=core_schema.simple_ser_schema("any"))

    @classmethod
    def of(cls, /, **given: Any) -> Self:
        """The checked settings of the kind that is named, or of the default kind.

        A key that belongs to another kind is passed over, so that one recipe or one sweep can serve several kinds.
        """
        own = cls.class_for(given)
        for name in given.keys() - own.model_fields.keys():
            owners = cls.owners_of(name)
            if (first := next(owners, None)) is None:
                continue  # It is a typing mistake, which validation reports.
            kind, field = first
            if EXCLUSIVE in field.metadata and given[name] != field.get_default(call_default_factory=True):
                choices = " or ".join(f"{cls.group}={each}" for each in [kind, *dict(owners)])
                raise ValueError(
                    f"{cls.group}.{name} is for {choices}, but this run has {cls.group}={cls.kind_of(given)}. "
                    f"Add {choices}, or remove {cls.group}.{name}."
                )
            del given[name]
        return own.model_validate({**given, "kind": cls.kind_of(given)})

    @classmethod
    def kind_of(cls, given: Mapping[str, Any]) -> str:
        return str(given.get("kind", cls.model_fields["kind"].default))

    @classmethod
    def chosen_kinds(cls, given: Mapping[str, Any]) -> tuple[str, ...]:
        """The components that some values choose. A group that can choose several at once overrides this."""
        kind = cls.kind_of(given)
        return () if kind in cls.plain_kinds else (kind,)

    @classmethod
    def class_for(cls, given: Mapping[str, Any]) -> type[Self]:
        """A class with the group's keys, and those of each chosen component."""
        components = [cls.registry.load(kind, others=cls.plain_kinds) for kind in cls.chosen_kinds(given)]
        return _combined(cls, tuple(each.Settings for each in components if hasattr(each, "Settings")))

    @classmethod
    def component_classes(cls) -> Iterator[tuple[str, type[Settings]]]:
        """Each kind with its own settings. Built-in kinds come first, and each is imported only when it is reached."""
        for kind in cls.registry.kinds():
            if own := getattr(cls.registry.load(kind), "Settings", None):
                yield kind, own

    @classmethod
    def owners_of(cls, name: str) -> Iterator[tuple[str, FieldInfo]]:
        """The kinds that have a setting of this name."""
        return ((kind, own.model_fields[name]) for kind, own in cls.component_classes() if name in own.model_fields)


def default_kind() -> Any:
    """The default of a field that holds ComponentSettings. Its component is imported only if the default is used."""
    return Field(default_factory=dict, validate_default=True)


@cache
def _combined(group: type[Any], components: tuple[type[Settings], ...]) -> Any:
    classes = dict.fromkeys([*components, group])
    bases = tuple(
        each for each in classes if not any(other is not each and issubclass(other, each) for other in classes)
    )
    return bases[0] if len(bases) == 1 else create_model(group.__name__, __base__=bases, __module__=group.__module__)
