"""Components bring their own settings, and a setting says whether it affects the result."""

import sys
from typing import Annotated

import pytest
from pydantic import ValidationError

from clinlab.core.components import ComponentSettings, default_kind
from clinlab.core.effects import NO_EFFECT, ActiveIf, Neutral, effective_values, inactive_keys, neutral_values
from clinlab.core.errors import ClinlabError
from clinlab.core.nested import flatten
from clinlab.core.plugins import Registry
from clinlab.core.settings import Settings

SHAPES = {
    "__init__": "",
    "base": "raise AssertionError('base is no kind')",
    "_helpers": "raise AssertionError('a private module is no kind')",
    "circle": "radius: float = 1.0",
    "drawing": "path: Annotated[str | None, EXCLUSIVE] = None",
}
MODULE = """
from typing import Annotated
from clinlab.core.components import EXCLUSIVE
from clinlab.core import settings

class Shape:
    kind = "{kind}"

    class Settings(settings.Settings):
        {field}
"""


@pytest.fixture
def picture(tmp_path, monkeypatch):
    (tmp_path / "shapes").mkdir()
    for name, text in SHAPES.items():
        code = MODULE.format(kind=name, field=text) if ": " in text else text
        (tmp_path / "shapes" / f"{name}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    for module in [name for name in sys.modules if name.partition(".")[0] == "shapes"]:
        del sys.modules[module]

    class ShapeSettings(ComponentSettings):
        registry = Registry("clinlab.shapes", "shapes")
        group = "shape"
        plain_kinds = ("none",)

        kind: str = "circle"
        colour: str = "red"

    class Picture(Settings):
        shape: ShapeSettings = default_kind()

    return Picture


def test_a_kind_adds_its_own_keys_to_the_groups(picture):
    assert picture().model_dump() == {"shape": {"kind": "circle", "colour": "red", "radius": 1.0}}


def test_another_kinds_key_is_passed_over_and_a_mistyped_one_is_refused(picture):
    assert picture(shape={"kind": "none", "radius": 2}).model_dump() == {"shape": {"kind": "none", "colour": "red"}}
    with pytest.raises(ValidationError, match=r"shape\.radios"):
        picture(shape={"radios": 2})


def test_another_kinds_input_is_refused_unless_it_is_at_its_default(picture):
    assert picture(shape={"path": None}) == picture()
    with pytest.raises(ValidationError, match=r"shape\.path is for shape=drawing, but this run has shape=circle"):
        picture(shape={"path": "cat.svg"})


def test_a_mistyped_kind_is_offered_the_nearest_one(picture):
    with pytest.raises(ClinlabError, match="Did you mean none"):
        picture(shape={"kind": "nome"})


class Step(Settings):
    adam: bool = False
    beta: Annotated[float, ActiveIf(lambda step: step.adam, "adam={adam}")] = 0.9
    clip: Annotated[bool, Neutral(False)] = True


class Training(Settings):
    rounds: int = 1
    step: Annotated[Step, ActiveIf(lambda run: run.rounds, "rounds={rounds}")] = Step()
    timeout: Annotated[int, NO_EFFECT] = 5


def test_only_active_settings_with_an_effect_shape_the_result():
    assert effective_values(Training()) == {"rounds": 1, "step.adam": False, "step.clip": True}
    assert effective_values(Training(step={"adam": True}))["step.beta"] == 0.9
    assert effective_values(Training(rounds=0)) == {"rounds": 0}


def test_an_inactive_setting_says_why_and_a_new_one_says_what_runs_did_before_it():
    assert inactive_keys(Training(rounds=0)) == {"step": "rounds=0", "step.beta": "adam=False"}
    assert neutral_values(Training()) == {"step.clip": False}


def test_flattening_keeps_a_list_whole_unless_asked():
    config = {"a": {"b": [1, 2], "c": {}}, "d": {"e": 3}}

    assert flatten(config, {"d"}) == {"a.b": [1, 2], "a.c": {}}
    assert flatten(config, separator="/", lists=True) == {"a/b/0": 1, "a/b/1": 2, "a/c": {}, "d/e": 3}
