import json

import pytest
import torch
from federation.toys import START, Killed, ToySite, install_strategies, run, settings, three_sites, value

from clinlab.core.errors import ClinlabError
from clinlab.federation.site import LocalUpdate
from clinlab.federation.strategies import FedAvg


class Scripted(ToySite):
    """Answers round r with the r-th value, whatever it is given."""

    def __init__(self, name, values, goal=0.0, size=10, log=None):
        super().__init__(name, goal, size)
        self.values, self.log = values, [] if log is None else log
        self.model = torch.zeros(4)

    def train(self, weights, round, hooks):
        self.log.append((round, self.name))
        return LocalUpdate({"w": self.model.fill_(self.values[round - 1])}, samples=8)


@pytest.mark.parametrize(("by_size", "mean"), [(False, 4.0), (True, 6.0)])
def test_fedavg_is_the_plain_mean_or_weighs_sites_by_size(by_size, mean):
    sites = [Scripted("small", [0.0], size=10), Scripted("large", [8.0], size=30)]
    done = run(settings("fedavg", {"weight_by_size": by_size}, rounds=1), sites)
    assert value(done.last("fedavg")) == mean


@pytest.mark.parametrize("by_size", [False, True])
def test_fedavg_over_one_site_equals_local_training_exactly(by_size):
    together = run(settings("fedavg", {"weight_by_size": by_size}), [ToySite("a", 1.0, size=7)])
    alone = run(settings("local"), [ToySite("a", 1.0, size=7)])
    assert torch.equal(together.last("fedavg")["w"], alone.last("a")["w"])


def test_fedadam_takes_the_steps_of_adam_on_the_mean_change():
    done = run(settings("fedavg", {"server_optimizer": "adam", "server_lr": 0.1}), [Scripted("a", [3, 1, 2, 0, 5, 4])])
    weight = torch.zeros(())
    adam = torch.optim.Adam([weight], lr=0.1, betas=FedAvg.BETAS, eps=FedAvg.EPSILON)
    for mean in [3, 1, 2, 0, 5, 4]:
        weight.grad = weight - mean
        adam.step()
    assert value(done.last("fedavg")) == pytest.approx(weight.item())


def visits(kind, **strategy):
    log = []
    run(settings(kind, strategy, rounds=12), [Scripted(name, [0] * 12, log=log) for name in "abcd"])
    return ["".join(site for r, site in log if r == round) for round in range(1, 13)]


def test_cwt_keeps_the_order_and_stwt_shuffles_it_each_round():
    assert set(visits("cwt")) == {"abcd"}
    assert len(set(visits("stwt"))) > 4
    assert {"".join(sorted(order)) for order in visits("stwt")} == {"abcd"}


def test_partial_participation_draws_new_sites_each_round():
    drawn = visits("fedavg", participation=0.5)
    assert {len(order) for order in drawn} == {2}
    assert set("".join(drawn)) == set("abcd")


def test_the_best_round_is_chosen_for_all_sites_or_for_each():
    def best(select):
        sites = [Scripted("low", [0] * 3, goal=1), Scripted("mid", [0] * 3, goal=2), Scripted("high", [1, 2, 3], 3)]
        done = run(settings("cwt", rounds=3, evaluate_every=1, select=select), sites)
        return [(chosen["round"], value(done.chosen("cwt", site))) for site, chosen in done.selected()["cwt"].items()]

    assert best("global") == [(2, 2), (2, 2), (2, 2)]
    assert best("per_site") == [(1, 1), (2, 2), (3, 3)]


def test_a_local_model_is_chosen_on_its_own_site_and_scored_at_all():
    done = run(settings("local", rounds=2, evaluate_every=1), [Scripted("a", [1, 5], 1), Scripted("b", [1, 5], 5)])
    assert done.selected()["a"]["b"] == {"round": 1, "samples": 8, "bytes": 0}
    assert done.progress.counts["test"]["a"]["b"]["strict"]["micro"]["missed"] == 400
    assert done.selected()["b"]["a"]["round"] == 2


def test_pooled_trains_in_one_place_and_scores_at_each_site():
    sites, pooled = three_sites(), ToySite("pooled", 2.0)
    done = run(settings("pooled"), sites, pooled=pooled)
    assert (pooled.trained, sites[0].trained) == ([1, 2, 3, 4, 5, 6], [])
    assert list(done.progress.counts["test"]["pooled"]) == ["a", "b", "c"]


@pytest.mark.parametrize(("criterion", "rounds"), [({"patience": 2}, 4), ({"target": 1.0}, 2), ({}, 6)])
def test_training_stops_by_its_criterion(criterion, rounds):
    done = run(settings("cwt", criterion, evaluate_every=1), [Scripted("a", [1, 2, 3, 4, 5, 6], goal=2)])
    assert (done.progress.round, done.selected()["cwt"]["a"]["round"]) == (rounds, 2)


@pytest.mark.parametrize("every", [1, 2, 5])
def test_the_scored_model_is_the_mean_of_the_last_rounds(every):
    done = run(settings("cwt", {"average_last": 3}, evaluate_every=every), [Scripted("a", [1, 2, 3, 4, 5, 9], 9)])
    assert (value(done.chosen("cwt", "a")), value(done.last("cwt"))) == (6, 9)


@pytest.mark.parametrize(
    ("kind", "precision", "sent"), [("cwt", "full", 80), ("fedavg", "full", 192), ("cwt", "half", 40)]
)
def test_records_count_samples_and_bytes(kind, precision, sent):
    seen = []
    done = run(settings(kind, rounds=3, federation={"precision": precision}), on_records=seen.extend)
    assert [(record["round"], record["site"]) for record in seen] == [(r, site) for r in (2, 3) for site in "abc"]
    assert (seen[0]["samples"], seen[0]["bytes"]) == (48, sent)
    assert seen == done.records()


@pytest.mark.parametrize("kind", ["stwt", "fedavg", "local"])
@pytest.mark.parametrize("round", [1, 3, 4])
def test_a_killed_run_goes_on_from_its_last_round_to_the_same_end(tmp_path, kind, round):
    strategy = {"server_optimizer": "adam", "server_lr": 0.2, "average_last": 2}
    chosen = settings(kind, strategy, select="per_site", checkpoint_every=1)
    dying, resumed = three_sites(), three_sites()
    dying[1].die_in = round
    with pytest.raises(Killed):
        run(chosen, dying, folder=tmp_path)
    done, unbroken = run(chosen, resumed, folder=tmp_path), run(chosen)
    assert resumed[0].trained == list(range(round, 7))
    assert done.progress == unbroken.progress
    assert all(torch.equal(done.last(model)["w"], unbroken.last(model)["w"]) for model in done.model_sites)


def test_what_is_held_grows_with_neither_rounds_nor_sites(tmp_path):
    sites = [ToySite(f"s{number}", 1.0) for number in range(8)]
    done = run(settings("fedavg", rounds=12, evaluate_every=1), sites, folder=tmp_path)
    assert len(done.progress.live()) <= 2
    assert len(list(tmp_path.glob("*.safetensors"))) <= len(sites) + 2


def test_state_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "federation.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ClinlabError, match="Upgrade clinlab"):
        run(settings("stwt"), folder=tmp_path)


def test_weights_that_are_not_finite_are_refused():
    with pytest.raises(ClinlabError, match="site b are not finite after round 2"):
        run(settings("fedavg"), [Scripted("a", [1, 1]), Scripted("b", [1, float("nan")])])
    assert not START["w"].any()


def test_an_installed_strategy_is_one_small_class(tmp_path, monkeypatch):
    (tmp_path / "fedmax.py").write_text(
        "from clinlab.federation.strategies import FedAvg\n"
        "class FedMax(FedAvg):\n"
        "    def gather(self, gathered, update, fraction):\n"
        "        return {name: tensor.maximum((gathered or update)[name]) for name, tensor in update.items()}\n"
    )
    install_strategies(tmp_path, monkeypatch, fedmax="fedmax:FedMax")
    done = run(settings("fedmax", rounds=1), [Scripted("a", [7]), Scripted("b", [2])])
    assert value(done.last("fedmax")) == 7


def test_patience_does_not_run_out_before_the_model_finds_anything():
    late = Scripted("a", [50, 50, 50, 50, 2, 3], goal=2)

    done = run(settings("cwt", {"patience": 2}, evaluate_every=1), [late])

    assert done.selected()["cwt"]["a"]["round"] == 5
