"""What commit de414f0 stored opens, and finishes as it would have."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file
from stored.make_format_1 import LINKER, TAGGER, take_turns


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def assert_same_training(folder, expected, counts="."):
    ours, theirs = (load_file(Path(each, "model/model.safetensors")) for each in (folder, expected))
    torch.testing.assert_close(ours["classifier.weight"], theirs["classifier.weight"], atol=1e-4, rtol=0)
    assert result(Path(folder, counts))["protocol"]["site_data"] == result(expected)["protocol"]["site_data"]


def test_results_are_reported_and_checked(clinlab):
    assert "north" in clinlab("report", "link", "cwt", "fedavg", "--out", "paper").stdout
    clinlab("report", "link", "cwt", "fedavg", "--check")


@pytest.mark.parametrize(
    "command", [["link", *LINKER, "output_dir=link"], ["ner", *TAGGER, "strategy=cwt", "output_dir=cwt"]]
)
def test_a_finished_run_stays_finished(clinlab, command):
    folder = command[-1].removeprefix("output_dir=")
    before = result(folder)

    assert "skipped" in clinlab(*command).stderr
    assert "holds a finished run" in clinlab(*command, "data.split_seed=5", ok=False).stderr
    assert result(folder) == before


def test_a_tagger_finds_the_spans_that_it_found(clinlab):
    clinlab("predict", "cwt/model", "north.jsonl", "--out", "found.jsonl")

    def spans(file, key):
        rows = map(json.loads, Path(file).read_text().splitlines())
        return {row[key]: [(s["start"], s["end"], s["label"]) for s in row["spans"]] for row in rows}

    earlier = {name: found for name, found in spans("cwt/predictions.jsonl", "document").items() if "north" in name}
    assert any(earlier.values()) and earlier.items() <= spans("found.jsonl", "id").items()


def test_a_linker_gives_the_right_codes(clinlab):
    clinlab("predict", "link/model", "south.jsonl", "--out", "found.jsonl")

    def codes(file):
        return [json.loads(line)["spans"][0]["codes"] for line in Path(file).read_text().splitlines()]

    assert codes("found.jsonl") == codes("south.jsonl")


@pytest.mark.parametrize("strategy", ["cwt", "fedavg"])
def test_a_killed_simulation_goes_on(clinlab, strategy):
    clinlab("ner", *TAGGER, f"strategy={strategy}", f"output_dir={strategy}-killed")

    assert not list(Path(f"{strategy}-killed").glob(".superseded-*"))
    assert_same_training(f"{strategy}-killed", strategy)


@pytest.mark.parametrize("strategy", ["cwt", "fedavg"])
def test_a_real_federation_goes_on(clinlab, strategy):
    clinlab("federate", "keys", "keys", "north", "south")
    Path(f"{strategy}-parcels").mkdir()

    take_turns(clinlab, strategy, 12)

    for site in ("north", "south"):
        assert_same_training(f"{strategy}-{site}", strategy, "counts")


def test_a_run_is_repeated_from_its_folder(clinlab):
    clinlab("ner", "--from", "cwt", "output_dir=again")

    assert_same_training("again", "cwt")


def test_a_config_from_before_the_heads_own_rate_is_repeated_without_it(clinlab):
    config = yaml.safe_load(Path("cwt/config.yaml").read_text())
    del config["optimizer"]["head_lr"], config["tagger"]["margin"]
    Path("cwt/config.yaml").write_text(yaml.safe_dump(config))

    shown = yaml.safe_load(clinlab("ner", "--from", "cwt", "--cfg", "job").stdout)

    assert (shown["optimizer"]["head_lr"], shown["tagger"]["margin"]) == (None, 0)
