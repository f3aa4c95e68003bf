"""What the author of a plug-in is told when it is wrong, and that it then harms no other run."""

import pytest

STRATEGIES = """
import torch
from clinlab.federation.hooks import LocalHooks
from clinlab.federation.strategies import FedAvg

class NoBase(FedAvg):
    class Settings:
        power = 1

class Good(FedAvg):
    class Settings(FedAvg.Settings):
        power: float = 1.0

class DropsADimension(FedAvg):
    def merge(self, start, gathered, memory):
        return {name: tensor.median(0).values for name, tensor in gathered.items()}

class ForgetsToReturn(FedAvg):
    def merge(self, start, gathered, memory):
        pass

def with_hooks(**methods):
    return type("Mine", (FedAvg,), {"local_hooks": lambda *_: type("Hooks", (LocalHooks,), methods)()})

SendsANumber = with_hooks(extras=lambda *_: {"n": 3})
ManyPenalties = with_hooks(penalty=lambda *_: torch.zeros(2))
"""
KINDS = ("NoBase", "Good", "DropsADimension", "ForgetsToReturn", "SendsANumber", "ManyPenalties", "Absent")


@pytest.fixture
def package(install, tmp_path):
    folder = tmp_path / "code/oops"
    (folder / "conf/link/candidates").mkdir(parents=True)
    (folder / "__init__.py").write_text(STRATEGIES)
    points = {kind.lower(): f"oops:{kind}" for kind in KINDS}
    install(folder.parent, {"clinlab.strategies": points | {"fedprox": "oops:Good"}})
    return folder


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("nobase", "Settings of strategy=nobase has no base class"),
        ("absent", "oops:Absent, in the group clinlab.strategies, cannot be loaded"),
        ("fedprox", "is also the name of the plug-in oops:Good"),
        ("dropsadimension", "in that weight's shape"),
        ("forgetstoreturn", "the method merge must return a dict"),
        ("sendsanumber", "must return a dict from names to tensors"),
        ("manypenalties", "penalty must return one number"),
    ],
)
def test_a_strategys_mistake_is_named(package, clinlab, tiny_bert, kind, message):
    short = ["rounds=1", "steps_per_round=1", "data.limit=4", f"backbone.name={tiny_bert}", "logger=none"]

    assert message in clinlab("ner", f"strategy.kind={kind}", *short, ok=False).stderr


def test_a_faulty_plug_in_does_not_get_in_the_way_of_others(package, clinlab):
    assert "power: 2" in clinlab("ner", "strategy.kind=good", "strategy.power=2", "--cfg", "job").stdout
    assert "Did you mean strategy.power?" in clinlab("ner", "strategy.powr=2", ok=False).stderr
    assert "strategy.kind=good" in clinlab("ner", "strategy=good", ok=False).stderr


def test_an_edited_option_of_a_plug_in_is_not_taken_for_a_finished_run(package, clinlab, task):
    option = package / "conf/link/candidates/few.yaml"
    option.write_text("kind: tfidf\nk: 2\n")
    clinlab("link", *task, "candidates=few", "output_dir=run")

    option.write_text("kind: tfidf\nk: 5\n")

    assert "candidates.k=2, not 5" in clinlab("link", *task, "candidates=few", "output_dir=run", ok=False).stderr
