import pytest
from report.report_records import column, ner_run, notes, span, table

from clinlab.report.comparison import find_comparisons
from clinlab.report.runs import find_runs
from clinlab.studies.ner.report.curves import read_curves


@pytest.fixture
def strategies(tmp_path):
    local = {("us", "us"): notes(9), ("uk", "us"): notes(2), ("us", "uk"): notes(3), ("uk", "uk"): notes(6)}
    ner_run(tmp_path / "local", "local", local, labels=["A", "B"])
    ner_run(tmp_path / "stwt", "stwt", {("stwt", "us"): notes(8), ("stwt", "uk"): notes(7)}, labels=["A", "B"])


def test_table_4_marks_the_best_two_at_each_site_and_types_without_gold(strategies, report):
    scores = table(report(), "table4-scores")

    assert scores.header()[2:5] == ["us STWT", "us Local: us", "us Local: uk"]
    samples, first, no_gold, micro = scores.rows[:4]
    assert [cell.text for cell in samples[2:]] == ["160"] * 6
    assert [cell.text for cell in first[2:]] == ["0.800", "0.900", "0.200", "0.700", "0.300", "0.600"]
    assert [cell.style for cell in micro[2:]] == ["underline", "bold", "", "bold", "", "underline"]
    assert {cell.text for cell in no_gold[2:]} == {"N/A"}
    assert column(scores, "us STWT")[-2] == "0.900"


def test_table_4_shows_each_strategys_best_setting(tmp_path, report):
    for rate, right in {0.1: 3, 0.2: 8, 0.3: 5}.items():
        ner_run(tmp_path / str(rate), "stwt", {("stwt", "us"): notes(right)}, config={"optimizer.lr": rate})

    scores = table(report(), "table4-scores")

    assert column(scores, "us STWT")[1] == "0.800"
    assert "optimizer.lr=0.2" in scores.caption


def test_count_only_results_of_single_sites_merge_and_are_marked(tmp_path, report, clinlab):
    for site, right in {"us": 8, "uk": 6}.items():
        own = {"counts_only": True, "inputs": {f"data.{site}.test": site}}
        config = {f"data.sites.{site}.test": f"/{site}", "llm.base_url": f"http://{site}"}
        took_part = {"participation": {site: {"rounds": right, "skipped": 8 - right}}}
        ner_run(
            tmp_path / site / "stwt", "stwt", {("stwt", site): notes(right)}, config=config, details=took_part, **own
        )
        answers = {"answers": {"model": "lab/llama"}}
        ner_run(
            tmp_path / site / "llm", "llm", {("llm", site): notes(right - 4)}, config=config, details=answers, **own
        )

    found = report()

    scores = table(found, "table4-scores")
    assert scores.header()[2:] == ["uk llama†", "uk STWT†", "us llama†", "us STWT†"]
    assert [row[2:] for row in scores.records()[:2]] == [[5, 160, 5, 160], [0.2, 0.6, 0.4, 0.8]]
    assert "Count-only results" in scores.caption
    assert column(table(found, "sweep"), "Test at us 95% CI") == ["–", "–"]
    assert table(found, "participation").records() == [["stwt", "no†", 6, 2, 8, 0]]
    assert any("figure2" in path.name for path in found.figures)
    assert clinlab("report", tmp_path, "--check").stdout.count("Not recomputable") == 4


def test_sites_may_run_one_llm_with_other_settings_and_send_in_the_same_federation(tmp_path, report):
    for site, batch in {"uk": 4, "us": 16}.items():
        config = {"llm.model": "llama", "llm.batch_size": batch}
        ner_run(tmp_path / site / "llm", "llm", {("llm", site): notes(5)}, config=config, counts_only=True)
        both = {("stwt", "uk"): notes(6), ("stwt", "us"): notes(8)}
        ner_run(tmp_path / site / "stwt", "stwt", both, counts_only=True)

    scores = table(report(), "table4-scores")

    assert scores.header()[2:] == ["uk llama†", "uk STWT†", "us llama†", "us STWT†"]
    assert [cell.text for cell in scores.rows[1][2:]] == ["0.500", "0.600", "0.500", "0.800"]


def test_an_llm_run_at_one_site_joins_the_federations_tables(strategies, tmp_path, report):
    timed = {"memory_bytes": None, "seconds_per_note": {"uk": {"mean": 2.5, "sd": 0.5, "notes": 10}}}
    ner_run(
        tmp_path / "llm",
        "llm",
        {("llm", "uk"): notes(10)},
        config={"llm.model": "big"},
        details={"cost": {"llm": timed}},
    )

    found = report()

    assert column(table(found, "table4-scores"), "uk big", "style")[1] == "bold"
    assert [cell.text for cell in table(found, "table3-cost").rows[0]] == [
        "big",
        "–",
        "not measured",
        "not measured",
        "2.50 ± 0.50",
    ]


def test_a_site_with_other_notes_under_the_same_name_is_kept_apart(strategies, tmp_path):
    ner_run(tmp_path / "llm", "llm", {("llm", "uk"): notes(10)}, protocol={"site_data": {"uk": "other notes"}})

    assert [len(comparison.runs) for comparison in find_comparisons(find_runs([tmp_path]))] == [2, 1]


def test_figure_2_has_each_seeds_f1_at_each_round(tmp_path):
    for seed in (0, 1):
        ner_run(tmp_path / str(seed), "stwt", {("stwt", "us"): notes(4 + 2 * seed)}, config={"seed": seed})
    (comparison,) = find_comparisons(find_runs([tmp_path]))

    curves = read_curves(comparison.systems[0])

    assert curves["us", "strict"] == {1: [0.4, 0.6], 2: [0.4, 0.6]}
    assert curves["us", "partial"][2] == [0.7, 0.8]


def test_span_errors_are_told_apart_in_counts_and_in_examples(tmp_path, report):
    gold = [span(0, 4), span(10, 14), span(20, 24), span(30, 34), span(40, 44)]
    found = [span(0, 4), span(10, 13), span(20, 24, "B"), *(span(n, n + 1) for n in (50, 52, 54))]
    ner_run(tmp_path / "run", "stwt", {("stwt", "us"): [(gold, found)]})

    written = report(examples=True)

    assert table(written, "errors").records() == [["stwt", "us", 1, 1, 1, 2, 3]]
    assert column(table(written, "examples"), "error") == ["boundary", *["missed"] * 2, *["spurious"] * 3, "wrong type"]


def test_a_real_federations_counts_do_not_join_another_datasets_runs(strategies, tmp_path):
    ner_run(tmp_path / "real", "stwt", {("stwt", "leeds"): notes(5)}, config={"data.kind": "own"}, counts_only=True)

    assert sorted(sorted(comparison.sites) for comparison in find_comparisons(find_runs([tmp_path]))) == [
        ["leeds"],
        ["uk", "us"],
    ]


def test_the_published_cross_site_figures_stand_at_the_site_that_they_were_tested_at(tmp_path, report):
    ner_run(tmp_path / "run", "stwt", {("stwt", "us"): notes(5)}, config={"data.kind": "acuity"})

    rows = [row[2:] for row in table(report(), "published").records() if row[1] == "Local, the other site"]

    assert rows == [["Stanford", 0.204, 0.583], ["Moorfields", 0.502, 0.760]]


@pytest.mark.parametrize(("same_model_as", "rows"), [(None, 2), ("http://first", 1)])
def test_two_servers_are_averaged_as_seeds_only_if_they_have_the_same_model(tmp_path, report, same_model_as, rows):
    first = {"seed": 0, "llm.base_url": "http://first", "llm.same_model_as": None}
    second = {"seed": 1, "llm.base_url": "http://second", "llm.same_model_as": same_model_as}
    for config, right in [(first, 8), (second, 2)]:
        answers = {"answers": {"model": "llama"}}
        ner_run(tmp_path / str(right), "llm", {("llm", "us"): notes(right)}, config=config, details=answers)

    assert len(table(report(), "sweep").rows) == rows
