"""SCAFFOLD on quadratic losses, where each number can be checked by hand, and with real taggers."""

import json
import socket
from pathlib import Path

import pytest
import torch
from federation.hospitals import NAMES, Clock, Hospitals
from federation.toys import Killed, QuadraticSite, run, settings, unlike_sites, value
from safetensors.torch import load_file

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_jsonl
from clinlab.federation.weights import WeightStore

VARIANTS = {
    "plain": settings("scaffold", rounds=4, checkpoint_every=1),
    "all options": settings(
        "scaffold",
        {"participation": 0.67, "weight_by_size": True, "server_optimizer": "adam", "server_lr": 0.3},
        rounds=4,
        checkpoint_every=1,
        federation={"precision": "half"},
    ),
}


def two_sites():
    return [QuadraticSite("a", 4.0, 1, lr=0.25, steps=2), QuadraticSite("b", -1.0, 2, lr=0.25, steps=2)]


def controls(done):
    """The server's control variate, and that of each site."""
    of_sites = {site: value(done.store[name]) for site, name in done.progress.site_states.items()}
    return done.store[done.progress.models["scaffold"].memory]["control.w"][0].item(), of_sites


def test_the_control_variates_and_weights_are_those_computed_by_hand():
    first, second = (run(settings("scaffold", rounds=rounds), two_sites()) for rounds in (1, 2))

    # From 0, site a sees the gradients -4 and -3 and ends at 1.75. Site b sees 2 and 1 and ends at -0.75.
    assert (controls(first), value(first.last("scaffold"))) == ((-1, {"a": -3.5, "b": 1.5}), 0.5)
    # From 0.5, a adds 2.5 to its gradients -3.5 and -3.25, and ends at 0.9375. b adds -2.5 to 3 and 2.75: 0.3125.
    assert (controls(second), value(second.last("scaffold"))) == ((-0.25, {"a": -3.375, "b": 2.875}), 0.625)
    # The paper's option II, c_i - c + (x - y) / (K * lr), gives the same.
    assert controls(second)[1]["a"] == -3.5 + 1 + (0.5 - 0.9375) / (2 * 0.25)


def test_global_lr_scales_the_servers_step():
    assert value(run(settings("scaffold", {"global_lr": 3}, rounds=1), two_sites()).last("scaffold")) == 1.5


@pytest.mark.parametrize("participation", [1, 0.67])
def test_it_reaches_the_joint_optimum_from_which_fedavg_drifts(participation):
    def end(kind, **strategy):
        return value(run(settings(kind, strategy, rounds=60), unlike_sites()).last(kind))

    assert end("scaffold", participation=participation) == pytest.approx(3, abs=1e-4)
    # FedAvg weighs each goal by how far five steps go towards it, 1 - (1 - lr * curvature)^5, and not by its curvature.
    assert end("fedavg") == pytest.approx((0.40951 * 1 + 0.67232 * 2 + 0.92224 * 4) / 2.00407, abs=1e-4)


def test_weighing_by_size_reaches_the_optimum_of_the_weighted_losses():
    done = run(settings("scaffold", {"weight_by_size": True}, rounds=60), unlike_sites())

    assert value(done.last("scaffold")) == pytest.approx((10 * 1 + 30 * 4 + 20 * 16) / (10 + 30 * 2 + 20 * 4), abs=1e-4)


def test_the_servers_control_stays_the_mean_with_half_precision_and_few_sites_in_a_round():
    chosen = settings("scaffold", {"participation": 0.34}, rounds=9, federation={"precision": "half"})

    of_server, of_sites = controls(run(chosen, unlike_sites()))

    assert of_server == pytest.approx(sum(of_sites.values()) / 3, abs=2e-6)


def test_the_servers_control_stays_the_mean_when_an_answer_comes_too_late(tmp_path, monkeypatch):
    hospitals = Hospitals(tmp_path, settings("scaffold", rounds=4, federation={"skip_after": 60}), unlike_sites)

    hospitals.run_with_a_late_answer(Clock(monkeypatch), "c")

    progress = hospitals.results["a"]
    of_sites = [WeightStore(tmp_path / site / "site").read(progress.site_states[site])["w"] for site in NAMES]
    of_server = WeightStore(tmp_path / "a/hub").read(progress.models["scaffold"].memory)["control.w"]
    assert progress.participation["c"].skipped == 1
    torch.testing.assert_close(of_server, sum(of_sites) / 3)


def dying_site():
    """Site b, which is killed in round 3."""
    return QuadraticSite("b", 2.0, 2, size=30, die_in=3)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_killed_simulation_resumes_to_the_same_weights(tmp_path, variant):
    chosen, (a, _, c) = VARIANTS[variant], unlike_sites()
    with pytest.raises(Killed):
        run(chosen, [a, dying_site(), c], folder=tmp_path)

    resumed, unbroken = run(chosen, sites := unlike_sites(), folder=tmp_path), run(chosen, unlike_sites())

    assert sites[1].trained[0] == 3
    assert resumed.progress == unbroken.progress
    assert torch.equal(resumed.last("scaffold")["w"], unbroken.last("scaffold")["w"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_by_files_with_a_killed_site_it_equals_the_simulation(tmp_path, variant):
    hospitals = Hospitals(tmp_path, VARIANTS[variant], unlike_sites)
    with pytest.raises(Killed):
        for name in NAMES * 20:
            hospitals.site(name, local=hospitals.local_site(name, dying_site()) if name == "b" else None).turn()

    hospitals.take_turns()

    hospitals.assert_equal_to_simulation()


@pytest.mark.parametrize("variant", VARIANTS)
def test_over_flower_with_a_killed_site_and_server_it_equals_the_simulation(tmp_path, monkeypatch, variant):
    pytest.importorskip("clinlab.federation.deployment.flower", exc_type=ClinlabError)
    from federation.test_flower import LOOPBACK, client, finish, in_background, server, start_server, start_sites

    monkeypatch.setattr("clinlab.federation.deployment.flower.client.POLL_SECONDS", 0.05)
    monkeypatch.setattr("clinlab.federation.deployment.flower.client.RETRY_SECONDS", 0.1)
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    hospitals = Hospitals(tmp_path, VARIANTS[variant], unlike_sites)
    dying_server = server(hospitals)
    federation, merge = dying_server.server.federation, dying_server.server.federation.strategy.merge

    def merge_or_die(*arguments):
        if federation.progress.round == 2:
            raise Killed
        return merge(*arguments)

    federation.strategy.merge = merge_or_die
    others, b = start_sites(hospitals, port, ["a", "c"]), in_background(client(hospitals, "b", port, dying_site()).run)
    with pytest.raises(Killed):
        finish(start_server(dying_server, port))
    others.append(start_server(server(hospitals), port))
    with pytest.raises(Killed):
        finish(b)
    finish(*start_sites(hospitals, port, ["b"]), *others)

    hospitals.assert_equal_to_simulation()


def test_real_taggers_end_alike_by_files_and_in_a_resumed_simulation(clinlab, tiny_bert, interrupt_after_round):
    notes = ["data.limit=8", "data.simulator.sections=0", "data.simulator.us.train=8", "data.simulator.uk.train=8"]
    config = [f"backbone.name={tiny_bert}", *notes, "rounds=3", "steps_per_round=2", "logger=none"]
    clinlab("ner", *config, "strategy=fedavg", "output_dir=fedavg")
    config += ["strategy=scaffold", "checkpoint_every=1"]
    with interrupt_after_round(2):
        clinlab("ner", *config, "output_dir=simulated", ok=False)
    clinlab("ner", *config, "output_dir=simulated")
    clinlab("federate", "keys", "keys", "us", "uk")
    while not Path("uk/counts").exists():
        for name in ("us", "uk"):
            said = clinlab("federate", "site", name, "--folder", ".", *config, f"output_dir={name}").stdout

    simulated, by_files, fedavg = (load_file(f"{run}/model/model.safetensors") for run in ("simulated", "uk", "fedavg"))
    torch.testing.assert_close(by_files, simulated, atol=0, rtol=0)
    assert simulated.keys() == fedavg.keys()
    assert not torch.equal(simulated["classifier.weight"], fedavg["classifier.weight"])
    sent = {run: next(read_jsonl(Path(run, "rounds.jsonl")))["bytes"] for run in ("simulated", "uk/counts", "fedavg")}
    assert sent["simulated"] == sent["uk/counts"] == 2 * sent["fedavg"]
    assert "6 sets of the strategy's extra tensors" in said
    assert list(json.loads(Path("uk/counts/result.json").read_text())["metrics"]["test"]) == ["scaffold"]
