"""What a release that adds a key, or changes a default, does to a finished sweep."""

import json
import shutil
import signal
from typing import Annotated

import pytest
from small_linking import results_under, write_task

from clinlab.core.effects import Neutral
from clinlab.studies.link.settings import LinkSettings
from clinlab.studies.link.study import LinkStudy

SWEEP = ["-m", "candidates.k=1,3", "output_dir=sweep"]


class WithAnOption(LinkSettings):
    stemming: bool = False


class WithAnOptionThatIsOn(LinkSettings):
    stemming: Annotated[bool, Neutral(False)] = True


class WithAnotherDefault(LinkSettings):
    stemming: bool = True


@pytest.fixture
def sweep(clinlab, task, monkeypatch):
    """Gives the sweep under a release's settings, and returns how many of its two points were skipped."""

    def run(settings, *overrides):
        monkeypatch.setattr(LinkStudy, "Settings", settings)
        return clinlab("link", *task, *SWEEP, *overrides).stderr.count("skipped")

    return run


def test_a_new_option_at_its_neutral_value_leaves_a_sweep_finished(sweep, tmp_path):
    sweep(LinkSettings)
    before = results_under(tmp_path / "sweep")

    assert sweep(WithAnOption) == sweep(WithAnOptionThatIsOn, "stemming=false") == 2
    assert results_under(tmp_path / "sweep") == before


@pytest.mark.parametrize(("release", "overrides"), [(WithAnOption, ["stemming=true"]), (WithAnOptionThatIsOn, [])])
def test_a_new_option_that_is_on_makes_new_runs(sweep, tmp_path, release, overrides):
    sweep(LinkSettings)

    assert sweep(release, *overrides) == 0
    assert len(results_under(tmp_path / "sweep")) == 4


def test_a_changed_default_is_not_mistaken_for_the_earlier_one(sweep):
    sweep(WithAnOption)

    assert (sweep(WithAnotherDefault), sweep(WithAnotherDefault, "stemming=false")) == (0, 2)


def test_the_keys_of_components_that_are_not_chosen_do_not_make_new_runs(sweep):
    sweep(LinkSettings)

    assert sweep(LinkSettings, "candidates.index=approximate", "reranker.k=4", "encoder=sapbert", "seed=3") == 2


def test_a_damaged_run_beside_a_sweep_does_not_stop_it(sweep, tmp_path):
    (tmp_path / "sweep/other").mkdir(parents=True)
    (tmp_path / "sweep/other/result.json").write_text("{")
    (tmp_path / "sweep/notes.txt").write_text("mine")

    assert sweep(LinkSettings) == 0


def test_a_comma_means_the_same_whichever_files_exist(clinlab, task, tmp_path):
    for name in ("a", "b.tsv", "a,b.tsv"):
        shutil.copy(tmp_path / "data/terms.tsv", tmp_path / name)

    assert "for 2 runs" in clinlab("prepare", "link", *task, "kb.path=a,b.tsv").stdout
    assert "for 1 runs" in clinlab("prepare", "link", *task, 'kb.path="a,b.tsv"').stdout


def test_a_sweep_never_takes_over_a_run_that_a_user_named(clinlab, task, tmp_path):
    clinlab("link", *task, "candidates.k=3", "output_dir=sweep/final")
    with (tmp_path / "data/terms.tsv").open("a") as terms:
        terms.write("C6\tcough\n")

    clinlab("link", *task, *SWEEP)

    assert len(results_under(tmp_path / "sweep")) == 3 and (tmp_path / "sweep/final/model").exists()


def test_an_earlier_releases_run_is_found_beside_a_new_one_on_other_files(sweep, tmp_path):
    other = write_task(tmp_path / "other", "acute")
    sweep(LinkSettings)
    sweep(WithAnOption, *other)

    assert sweep(WithAnOption) == sweep(WithAnOption, *other) == 2


def test_a_killed_run_that_did_not_record_its_options_is_not_finished_as_another(clinlab, task, tmp_path, monkeypatch):
    given = ["link", *task, "candidates.min_df=1", "output_dir=run"]
    with monkeypatch.context() as patch:
        patch.setattr(LinkStudy, "run", lambda *_: signal.default_int_handler(0, None))
        clinlab(*given, "recipe=paper", ok=False)
    claim = tmp_path / "run/state/claim.json"
    claim.write_text(
        json.dumps({key: value for key, value in json.loads(claim.read_text()).items() if key != "choices"})
    )

    clinlab(*given, "recipe=best")

    assert results_under(tmp_path)["run"]["config"]["candidates"]["train_aliases"]
