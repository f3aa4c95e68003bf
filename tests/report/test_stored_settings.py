"""Runs from different releases share a report, although they store different keys."""

from pathlib import Path

import pytest
from report.report_records import column, link_run, links, ner_run, notes, table

from clinlab.core.effects import neutral_values
from clinlab.core.files import read_json, write_json
from clinlab.core.nested import has_key, with_values
from clinlab.core.plugins import STUDIES

STORED = Path(__file__).with_name("format_1")


def earlier_config(study, values):
    """A config as earlier releases stored it, with the keys of every kind."""
    stored = read_json(STORED / {"link": "coded", "ner": "llm"}[study] / "result.json")["config"]
    return with_values(stored, values)


def todays_config(study, values):
    """The same run's config as this release stores it."""
    settings_class, earlier = STUDIES.load(study).Settings, earlier_config(study, values)
    neutral = neutral_values(settings_class.model_validate(earlier))
    added = {key: value for key, value in neutral.items() if not has_key(earlier, key)}
    return settings_class.model_validate(with_values(earlier, added)).model_dump(mode="json")


def store(folder, config):
    write_json(folder / "result.json", read_json(folder / "result.json") | {"config": config})


def keys(sweep):
    return [each.name for each in sweep.columns if not each.group and each.name not in ("best", "note")]


def seeds_in_each_row(sweep):
    return [len(next(cell for cell in row if cell.numeric).runs) for row in sweep.rows]


def test_earlier_and_new_linking_results_are_seeds_of_one_row(tmp_path, report):
    for kind, min_df in [("dense", 1), ("tfidf", 1), ("tfidf", 2)]:
        for seed, config_of in enumerate([earlier_config, todays_config]):
            values = {"candidates.kind": kind, "candidates.min_df": min_df, "seed": seed}
            folder = link_run(tmp_path / f"{kind}{min_df}-{seed}", links(5, 5 + seed), choices={"candidates": kind})
            store(folder, config_of("link", values))

    sweep = table(report(), "sweep")

    assert keys(sweep) == ["candidates", "candidates.min_df"]
    assert seeds_in_each_row(sweep) == [2, 2, 2]


def test_earlier_and_new_tagging_results_are_seeds_of_one_row(tmp_path, report):
    for kind in ("stwt", "fedavg"):
        for seed, config_of in enumerate([earlier_config, todays_config]):
            values = {"strategy.kind": kind, "tagger.proximal": 0.1, "seed": seed}
            store(ner_run(tmp_path / f"{kind}{seed}", kind, {(kind, "us"): notes(5 + seed)}), config_of("ner", values))

    sweep = table(report(), "sweep")

    assert keys(sweep) == ["strategy"]
    assert seeds_in_each_row(sweep) == [2, 2]


def test_a_key_that_a_run_does_not_read_is_no_column_even_if_the_user_set_it(tmp_path, report):
    for seed, rate in enumerate([0.1, 0.2]):
        given = {"config": {"seed": seed, "strategy.server_lr": rate}, "overridden": ["strategy.server_lr"]}
        ner_run(tmp_path / str(seed), "stwt", {("stwt", "us"): notes(5)}, **given)

    assert seeds_in_each_row(table(report(), "sweep")) == [2]


def test_a_swept_key_that_only_one_kind_has_is_no_column_if_it_has_one_value(tmp_path, report):
    for kind in ("fedavg", "stwt"):
        folder = ner_run(tmp_path / kind, kind, {(kind, "us"): notes(5)}, overridden=["strategy.weight_by_size"])
        store(folder, todays_config("ner", {"strategy.kind": kind, "strategy.weight_by_size": True}))

    assert keys(table(report(), "sweep")) == ["strategy"]


def test_a_run_from_before_a_key_existed_is_shown_with_what_it_did(tmp_path, report):
    ner_run(tmp_path / "earlier", "pooled", {("pooled", "us"): notes(5)})
    for seed, draw in enumerate(["per_site", "union"], 1):
        ner_run(tmp_path / draw, "pooled", {("pooled", "us"): notes(5)}, config={"seed": seed, "strategy.draw": draw})

    sweep = table(report(), "sweep")

    assert column(sweep, "strategy.draw") == ["per_site", "union"]
    assert seeds_in_each_row(sweep) == [2, 1]


def test_a_seed_key_that_only_one_run_stores_does_not_make_a_copy_count_twice(tmp_path, report):
    link_run(tmp_path / "earlier", links(5, 5), config={"llm.seed": 0})
    link_run(tmp_path / "new", links(5, 5))

    assert seeds_in_each_row(table(report(), "sweep")) == [1]


@pytest.mark.parametrize(("options", "seeds"), [({"strategy.options.a": 1}, [2]), ({"strategy.options.b": 1}, [1, 1])])
def test_runs_whose_plug_in_is_gone_are_told_apart_by_their_options_alone(tmp_path, report, options, seeds):
    first = {"strategy.options.a": 1, "strategy.server_lr": 0.1, "llm.timeout": 5, "logger.project": "a"}
    second = {"seed": 1, "llm.timeout": 9, "logger.project": "b"} | options
    for name, config in {"first": first, "second": second}.items():
        ner_run(tmp_path / name, "gone", {("gone", "us"): notes(5)}, config=config)

    assert seeds_in_each_row(table(report(), "sweep")) == seeds
