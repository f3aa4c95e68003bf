"""These fail when Hydra changes the private classes that runs/hydra_internals.py builds on."""

from inspect import signature
from pathlib import Path

import hydra
import pytest
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.types import RunMode

import clinlab
from clinlab.runs.hydra_internals import HydraSession


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (Hydra, ["task_name", "config_loader"]),
        (Hydra.compose_config, ["self", "config_name", "overrides", "run_mode"]),
        (Hydra.multirun, ["self", "config_name", "task_function", "overrides"]),
        (ConfigLoaderImpl, ["config_search_path"]),
        (ConfigLoaderImpl.load_sweep_config, ["self", "master_config", "sweep_overrides"]),
        (create_config_search_path, ["search_path_dir"]),
    ],
)
def test_the_private_functions_take_the_arguments_that_we_give(function, arguments):
    parameters = list(signature(function).parameters.values())

    assert [parameter.name for parameter in parameters[: len(arguments)]] == arguments
    assert all(parameter.default is not parameter.empty for parameter in parameters[len(arguments) :])


def test_an_earlier_folder_wins_and_a_later_one_adds_options(tmp_path):
    for folder, name, text in [("a", "size/small", "n: 1"), ("b", "size/small", "n: 2"), ("b", "size/large", "n: 3")]:
        (tmp_path / folder / "size").mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / f"{name}.yaml").write_text(text)
    (tmp_path / "a/toy.yaml").write_text("defaults: [size: small]")

    session = HydraSession("toy", "toy", [tmp_path / "a", tmp_path / "b"])

    assert [session.compose([f"size={size}"], RunMode.RUN).size.n for size in ("small", "large")] == [1, 3]


def test_settings_can_be_composed_inside_a_users_own_hydra_program(tmp_path):
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert clinlab.compose_settings("link", ["candidates.k=3"]).candidates.k == 3


def test_no_other_module_uses_hydras_private_classes():
    users = [file.name for file in Path(clinlab.__file__).parent.rglob("*.py") if "hydra._" in file.read_text()]

    assert users == ["hydra_internals.py"]
