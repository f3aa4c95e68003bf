"""What a release that adds a key, or changes a default, does to a finished sweep."""

import shutil
from typing import Annotated

import pytest
from small_linking import results_under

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
