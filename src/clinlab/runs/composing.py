"""Composing a request's configs with Hydra, and checking all of them before anything loads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from clinlab.core.components import ComponentSettings
from clinlab.core.effects import inactive_keys
from clinlab.core.errors import ClinlabError
from clinlab.core.nested import value_at, with_values
from clinlab.core.records import CONFIG, RESULT, read_result
from clinlab.runs import history
from clinlab.runs.overrides import given_to, key_of, normalise, parse, read_mapping
from clinlab.runs.point import Point
from clinlab.runs.schema import validate
from clinlab.runs.studies import CONF, RunRequest, StudyName, built_in_options, settings_class
from clinlab.studies.base import StudySettings

MAX_POINTS = 10_000
_EXTRAS = ("joblib", "submitit", "optuna")
# We write the config ourselves, since Hydra would overwrite its copy before a finished run could refuse.
_HYDRA_SETUP = ("hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none")


@dataclass(frozen=True)
class SweepPlan:
    """A request with every point composed and checked."""

    request: RunRequest
    composer: "Composer"
    overrides: list[str]
    """As Hydra takes them, with an experiment's own sweep among them."""
    hydra: DictConfig
    sweeping: bool
    adaptive: bool
    points: list[Point]
    """For an adaptive search: the corners of its space."""

    @property
    def launcher(self) -> str:
        return str(self.hydra.runtime.choices["hydra/launcher"])


@dataclass
class Composer:
    request: RunRequest
    hydra: Hydra = field(init=False)
    groups: dict[str, list[str]] = field(init=False)
    saved_choices: dict[str, str] = field(init=False, default_factory=dict)
    saved: tuple[dict[str, Any], dict[str, Any]] | None = field(init=False, default=None)
    """The config and the resolved values of the run that is repeated."""

    def __post_init__(self) -> None:
        request = self.request
        self.groups = built_in_options(request.study)
        version.setbase("1.3")
        search_path = create_config_search_path(str(CONF))
        for folder in (request.config_path, request.config_dir):
            if folder is not None and not folder.is_dir():
                raise ClinlabError(f"The config folder {folder} does not exist. Check the path.")
        for folder in filter(None, (CONF / request.study, request.config_dir, request.config_path)):
            search_path.prepend("clinlab", f"file://{folder.resolve()}", SearchPathQuery(provider="schema"))
        if request.config_dir:
            self._add_options(request.config_dir)
        if request.config_path and (request.config_path / RESULT).exists():
            self.saved_choices = read_result(request.config_path)["choices"]
        if (run := request.config_path) and self.config_name == CONFIG and (run / CONFIG).is_file():
            with explained():
                config, resolved = history.read_saved(run)
            self.saved = (config, resolved) if history.is_a_runs(config) else None
        self.hydra = Hydra(request.study, ConfigLoaderImpl(search_path))

    @property
    def config_name(self) -> str:
        return self.request.config_name or (CONFIG if self.request.config_path else self.request.study)

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        with explained():
            return self.hydra.compose_config(self.config_name, list(overrides), mode)

    def point(self, config: DictConfig, hydra: Any) -> Point:
        """The checked point for a composed config."""
        model = settings_class(self.request.study)
        with explained():
            keys = [key for key in map(str, config) if key not in ("hydra", history.RESOLVED)]
            given = OmegaConf.masked_copy(config, keys)
            values: Any = OmegaConf.to_container(given)
            if "${" in str(values):
                # Merged with the defaults only so that an interpolation may name a key that no file sets.
                whole = OmegaConf.merge(model().model_dump(mode="json"), given)
                values = _only(values, OmegaConf.to_container(whole, resolve=True))
        taken = {
            group: name for group, name in hydra.runtime.choices.items() if name and not group.startswith("hydra/")
        }
        overridden = tuple(map(key_of, given_to(hydra)))
        texts = {key: value for key in overridden if isinstance(value := value_at(values, key), str)}
        values = with_values(values, {key: read_mapping(key, text, model) for key, text in texts.items()})
        if self._has_another_encoders_pooling(values, taken, overridden):
            del values["encoder"]["pooling"]
        settings = validate(model, values, self.groups)
        if self.saved and (added := history.added_since(values, settings)):
            settings = validate(model, with_values(values, added), self.groups)
        own_files = bool(self.request.config_dir or self.request.config_path)
        resolved = history.still_holding(self.saved[1], overridden) if self.saved else {}
        return Point(self.request.study, settings, self.saved_choices | taken, overridden, own_files, resolved)

    def normalise(self, overrides: Sequence[str], *, sweeping: bool) -> list[str]:
        model = settings_class(self.request.study)
        last = {key_of(given): given for given in overrides}
        if self.saved and (group := next((key for key in last if key in self.groups), None)):
            raise ClinlabError(
                f"A saved run has its values and no groups, so {group} cannot be chosen with --from. Set the keys "
                f"under {group} one by one, which `--cfg job` shows, or give the run's own command with this option."
            )
        return [normalise(given, model, self.groups, sweeping=sweeping) for given in last.values()]

    def _has_another_encoders_pooling(
        self, values: dict[str, Any], choices: dict[str, str], overridden: Sequence[str]
    ) -> bool:
        """Whether encoder.name replaces the encoder of a dataset or of a saved run, which came with a pooling."""
        pooling = value_at(values, "encoder.pooling")
        if not pooling or "encoder.name" not in overridden or {"encoder", "encoder.pooling"} & set(overridden):
            return False
        option = CONF / self.request.study / "encoder" / f"{choices.get('encoder')}.yaml"
        return bool(self.saved) or (option.exists() and OmegaConf.select(OmegaConf.load(option), "pooling") == pooling)

    def _add_options(self, folder: Path) -> None:
        for file in sorted(folder.glob("*/*.yaml")):
            options = self.groups.get(file.parent.name, [])
            if file.stem in options:
                raise ClinlabError(f"{file} has the name of a built-in option, so Hydra would ignore it. Rename it.")
            options.append(file.stem)


def plan(request: RunRequest) -> SweepPlan:
    composer = Composer(request)
    overrides = composer.normalise([*_HYDRA_SETUP, *request.overrides], sweeping=request.multirun)
    config = composer.compose(overrides, RunMode.MULTIRUN)
    sweeping = request.multirun or config.hydra.mode == RunMode.MULTIRUN
    adaptive = sweeping and config.hydra.runtime.choices["hydra/sweeper"] != "basic"
    if sweeping:
        own = [f"{key}={value}" for key, value in (config.hydra.sweeper.params or {}).items()]
        unread_test = ["evaluate=validation"] if adaptive else []
        overrides = composer.normalise([*_HYDRA_SETUP, *unread_test, *own, *request.overrides], sweeping=True)
    swept = [key_of(override) for override in overrides if parse(override).is_sweep_override()]
    if swept and not sweeping:
        raise ClinlabError(f"{swept[0]} has several values. Add -m to sweep them, or write a list in brackets.")
    configs = map(composer.compose, _corners(overrides) if adaptive else _grid(overrides, composer)) if swept else []
    points = [composer.point(each, each.hydra) for each in configs]
    if not swept:
        config = composer.compose(overrides) if sweeping else config
        points = [composer.point(config, config.hydra)]
    for key in swept:
        _check_is_read(key, points)
    return SweepPlan(request, composer, overrides, config.hydra, sweeping, adaptive, points)


def compose_settings(study: StudyName, overrides: Sequence[str], config_dir: Path | None = None) -> Any:
    """The checked settings of one run, from overrides as the command line takes them."""
    return compose_point(RunRequest(study, overrides, config_dir=config_dir)).settings


def compose_point(request: RunRequest) -> Point:
    points = plan(request).points
    if len(points) > 1:
        raise ClinlabError(f"These arguments describe {len(points)} runs. Give one value for each swept key.")
    return points[0]


def show_config(request: RunRequest, part: str, package: str | None, *, resolve: bool) -> str:
    """What `--cfg` prints: for a sweep, its first point."""
    planned = plan(request)
    shown: dict[str, Any] = {}
    if part != "job":
        with explained():
            shown["hydra"] = OmegaConf.to_container(planned.hydra, resolve=resolve, enum_to_str=True)
    if part != "hydra":
        shown |= planned.points[0].settings.model_dump(mode="json")
    selected = OmegaConf.select(OmegaConf.create(shown), package or "", default=...)
    if selected is ...:
        raise ClinlabError(f"There is no key {package}. Leave out --package to see them all.")
    return OmegaConf.to_yaml(selected) if OmegaConf.is_config(selected) else f"{selected}\n"


@contextmanager
def explained() -> Iterator[None]:
    """Turn the errors of Hydra and of YAML into ours."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        message = str(error).partition("Config search path")[0].partition("    full_key")[0].strip()
        cause = "" if error.__cause__ is None else " " + str(error.__cause__).partition("\n")[0]
        extra = next((name for name in _EXTRAS if f"/{name}" in message and "Could not find" in message), None)
        fix = f"\nInstall clinlab with its extra: pip install '.[{extra}]'" if extra else ""
        raise ClinlabError(f"{message}{cause}{fix}") from None


def _only(given: Any, resolved: Any) -> Any:
    return {key: _only(value, resolved[key]) for key, value in given.items()} if isinstance(given, dict) else resolved


def _grid(overrides: list[str], composer: Composer) -> list[list[str]]:
    parsed = [replace(parse(override), config_loader=composer.hydra.config_loader) for override in overrides]
    size = 1
    for override in filter(lambda each: each.is_sweep_override(), parsed):
        if not override.is_discrete_sweep():
            raise ClinlabError(f"{override.key_or_group} is an interval, which needs hydra/sweeper=optuna.")
        size *= sum(1 for _ in zip(range(MAX_POINTS + 1), override.sweep_string_iterator(), strict=False))
        if not 0 < size <= MAX_POINTS:
            raise ClinlabError(f"A sweep has from 1 to {MAX_POINTS:,} points. Change {override.key_or_group}'s values.")
    return BasicSweeper.split_arguments(parsed, None)[0]


def _corners(overrides: list[str]) -> list[list[str]]:
    """Points in which each searched key takes each of its listed values, or each end of its range."""
    columns = []
    for text in overrides:
        override = parse(text)
        sweep: Any = override.value()
        if override.is_interval_sweep():
            values = [sweep.start, sweep.end]
        elif override.is_sweep_override():
            values = list(override.sweep_string_iterator())
            values = values if override.is_choice_sweep() else [values[0], values[-1]]
        else:
            columns.append([text])
            continue
        columns.append([f"{override.get_key_element()}={value}" for value in values])
    return [[column[row % len(column)] for column in columns] for row in range(max(map(len, columns)))]


def _check_is_read(key: str, points: Sequence[Point]) -> None:
    reasons = [_why_unread(key, point.settings) for point in points]
    if all(reasons):
        raise ClinlabError(
            f"No active stage reads {key} ({reasons[0]}), so its values would all give the same result. "
            f"Switch that stage on, or give {key} one value."
        )


def _why_unread(key: str, settings: StudySettings) -> str | None:
    inactive = inactive_keys(settings)
    if reason := next((why for each, why in inactive.items() if f"{key}.".startswith(f"{each}.")), None):
        return reason
    group, _, name = key.partition(".")
    chosen = getattr(settings, group, None)
    of_another_kind = isinstance(chosen, ComponentSettings) and name and not hasattr(chosen, name.partition(".")[0])
    return f"{group}={chosen.kind}" if chosen and of_another_kind else None
