"""Plug-ins that users wrote from the examples in the docs of an earlier release keep working. Do not update these."""

import sys

import pytest
from small_linking import write_task

import clinlab as api

MODULE = '''
import numpy as np

from clinlab.federation.strategies import FedAvg
from clinlab.linking.retrieve.base import Hits, Retriever


class Overlap(Retriever):
    """The share of their words that a mention and an alias have in common."""

    def prepare(self):
        self.words = [set(alias.split()) for alias in self.aliases.strings]

    def search(self, queries, depth):
        asked = [set(query.split()) for query in queries]
        scores = np.array([[len(a & b) / max(1, len(a | b)) for b in self.words] for a in asked], np.float32)
        best = np.argsort(-scores, axis=1)[:, :depth]
        return Hits(best, np.take_along_axis(scores, best, axis=1))


class SoftFedAvg(FedAvg):
    """A site counts by a power of its size."""

    def __init__(self, settings, power=1.0):
        super().__init__(settings)
        self.power = power

    def share(self, size):
        return size**self.power
'''
FILES = {
    "mylab.py": MODULE,
    "conf/candidates/overlap.yaml": "kind: overlap\n",
    "conf/strategy/soft_fedavg.yaml": "# @package _global_\nstrategy:\n  kind: soft_fedavg\n  options: {power: 0.5}\n",
    "mylab-0.1.dist-info/METADATA": "Name: mylab\nVersion: 0.1\n",
    "mylab-0.1.dist-info/entry_points.txt": (
        "[clinlab.retrievers]\noverlap = mylab:Overlap\n[clinlab.strategies]\nsoft_fedavg = mylab:SoftFedAvg\n"
    ),
}


@pytest.fixture
def own_package(tmp_path, monkeypatch):
    """A user's package, with the record of entry points that installing it would leave."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        path = tmp_path / "mylab" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "mylab")
    monkeypatch.delitem(sys.modules, "mylab", raising=False)


def test_a_users_own_retriever_runs_and_its_model_predicts(own_package, clinlab, tmp_path):
    task = write_task(tmp_path / "task")

    clinlab("link", "--config-dir", "mylab/conf", *task, "candidates=overlap", "output_dir=run")

    (link,) = api.load("run").link("attack of the heart")
    assert (link.codes, link.scores[0]) == (("C2",), pytest.approx(2 / 4, abs=0.1))


def test_a_users_own_strategy_runs(own_package, clinlab, tiny_bert, monkeypatch):
    from mylab import SoftFedAvg

    shares, share = [], SoftFedAvg.share
    monkeypatch.setattr(SoftFedAvg, "share", lambda self, size: shares.append(share(self, size) / size**0.5) or 1)
    short = ["rounds=1", "steps_per_round=1", "data.limit=4", f"backbone.name={tiny_bert}", "logger=none"]

    done = clinlab("ner", "--config-dir", "mylab/conf", "strategy=soft_fedavg", *short)

    assert "soft_fedavg" in done.stdout
    assert set(shares) == {1.0}
