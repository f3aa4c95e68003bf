"""The examples of docs/extending/strategy.md, taken from the page itself."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest
from federation.hospitals import Hospitals
from federation.toys import QuadraticSite, install_strategies, run, settings, unlike_sites, value

from clinlab.core.files import read_json

PAGE = (Path(__file__).parents[2] / "docs/extending/strategy.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    script = "".join(re.findall(r"^```bash\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))
    subprocess.run(["bash", "-eu", "-c", script], cwd=tmp_path, check=True)
    project = tomllib.loads((tmp_path / "mystrategies/pyproject.toml").read_text())["project"]
    install_strategies(tmp_path / "mystrategies", monkeypatch, **project["entry-points"]["clinlab.strategies"])


@pytest.mark.parametrize("more", [[], ["strategy.kind=feddyn", "strategy.alpha=0.1"]])
def test_the_pages_command_trains_a_tagger(clinlab, tiny_bert, more):
    [command] = re.findall(r"^clinlab (ner .*)", PAGE, re.MULTILINE)

    clinlab(*shlex.split(command), f"backbone.name={tiny_bert}", "data.simulator.sections=0", *more)

    assert list(read_json(Path("run/result.json"))["metrics"]["test"]) == ["feddyn" if more else "fednova"]


def test_fednova_gives_a_site_no_more_say_for_taking_more_steps():
    def end(kind):
        sites = [QuadraticSite("quick", 1.0, 1, lr=0.01, steps=8), QuadraticSite("slow", -1.0, 1, lr=0.01, steps=2)]
        return value(run(settings(kind, rounds=100), sites).last(kind))

    assert (end("fednova"), end("fedavg")) == pytest.approx((0, 0.6), abs=0.03)


def test_feddyn_reaches_the_joint_optimum():
    done = run(settings("feddyn", {"alpha": 2}, rounds=60), unlike_sites())

    assert value(done.last("feddyn")) == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("kind", ["fednova", "feddyn"])
def test_by_files_the_examples_equal_their_simulation(tmp_path, kind):
    chosen = settings(kind, {"participation": 0.67}, rounds=3, federation={"precision": "half"})
    hospitals = Hospitals(tmp_path / "sites", chosen, unlike_sites)

    hospitals.take_turns()

    hospitals.assert_equal_to_simulation()
