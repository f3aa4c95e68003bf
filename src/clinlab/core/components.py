"""The settings of a config group whose `kind` chooses a component, such as a strategy or a dataset.

The group's class holds the keys that all kinds share. A component adds its own in a nested class:

    class Scaffold(FedAvg):
        class Settings(FedAvg.Settings):
            global_lr: PositiveFloat = 1.0

A study declares the group as `strategy: StrategySettings = default_kind()`.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar, Self, cast

from pydantic import BaseModel, Field, GetCoreSchemaHandler, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

from clinlab.core.errors import ClinlabError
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
            if next(cls.owners_of(name), None):  # Otherwise it is a typing mistake, which validation reports.
                cls._check_passed_over(name, given.pop(name), cls.kind_of(given))
        return own.model_validate({**given, "kind": cls.kind_of(given)})

    @classmethod
    def _check_passed_over(cls, name: str, value: object, chosen: str) -> None:
        """Refuse another kind's input, and a value that no kind with this key would accept."""
        failures = []
        for _, field in cls.owners_of(name):
            if value == field.get_default(call_default_factory=True):
                return
            if EXCLUSIVE in field.metadata:
                choices = " or ".join(f"{cls.group}={kind}" for kind, _ in cls.owners_of(name))
                raise ValueError(
                    f"{cls.group}.{name} is for {choices}, but this run has {cls.group}={chosen}. "
                    f"Add {choices}, or remove {cls.group}.{name}."
                )
            try:
                _one_key(name, field).model_validate({name: value})
            except ValidationError as failure:
                failures.append(failure)
            else:
                return
        raise failures[0]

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
        kinds = cls.chosen_kinds(given)
        for kind in kinds:
            cls.registry.refuse_ambiguous(kind)
        return _combined(cls, tuple(filter(None, map(cls._own_settings, kinds))))

    @classmethod
    def component_classes(cls) -> Iterator[tuple[str, type[Settings]]]:
        """Each kind with its own settings. Built-in kinds come first, and each is imported only when it is reached."""
        for kind in cls.registry.kinds():
            # A faulty plug-in is reported when it is chosen, and must not stop the runs that do not use it.
            with suppress(ClinlabError):
                if own := cls._own_settings(kind):
                    yield kind, own

    @classmethod
    def _own_settings(cls, kind: str) -> type[Settings] | None:
        own = getattr(cls.registry.load(kind, others=cls.plain_kinds), "Settings", None)
        if own is not None and not (isinstance(own, type) and issubclass(own, BaseModel)):
            raise ClinlabError(
                f"The class Settings of {cls.group}={kind} has no base class. "
                f"Derive it from {cls.__module__}.{cls.__name__}, or from the Settings of the class that it extends."
            )
        return cast("type[Settings] | None", own)

    @classmethod
    def owners_of(cls, name: str) -> Iterator[tuple[str, FieldInfo]]:
        """The kinds that have a setting of this name."""
        return ((kind, own.model_fields[name]) for kind, own in cls.component_classes() if name in own.model_fields)


def default_kind() -> Any:
    """The default of a field that holds ComponentSettings. Its component is imported only if the default is used."""
    return Field(default_factory=dict, validate_default=True)


@cache
def _one_key(name: str, field: FieldInfo) -> type[Settings]:
    definition: dict[str, Any] = {name: (field.annotation, field)}
    return create_model("OneKey", __base__=Settings, **definition)


@cache
def _combined(group: type[Any], components: tuple[type[Settings], ...]) -> Any:
    classes = dict.fromkeys([*components, group])
    bases = tuple(
        each for each in classes if not any(other is not each and issubclass(other, each) for other in classes)
    )
    return bases[0] if len(bases) == 1 else create_model(group.__name__, __base__=bases, __module__=group.__module__)
