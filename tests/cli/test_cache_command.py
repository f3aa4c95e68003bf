import os

import pytest

from clinlab.core.cache import StageCache


@pytest.fixture
def cache():
    cache = StageCache()
    for stage in ("embeddings", "index"):
        cache.stage(stage, 1, "key", lambda folder: (folder / "value").write_bytes(bytes(2000)))
    (cache.area("answers") / "paid").touch()
    return cache


def stages(cache):
    return [entry.stage for entry in cache.entries()]


def test_pruning_keeps_llm_answers_unless_told_otherwise(clinlab, cache):
    assert "embeddings" in clinlab("cache").stdout

    assert "Freed 4.1 kB" in clinlab("cache", "prune").stdout
    assert not stages(cache) and (cache.root / "answers/paid").exists()

    clinlab("cache", "prune", "--answers")
    assert not (cache.root / "answers/paid").exists()


def test_pruning_can_be_held_to_a_stage_or_an_age(clinlab, cache):
    os.utime(next(cache.entries()).folder, (0, 0))

    clinlab("cache", "prune", "--older-than", "30")
    assert stages(cache) == ["index"]

    assert "Did you mean index?" in clinlab("cache", "prune", "--stage", "indx", ok=False).stderr
    clinlab("cache", "prune", "--stage", "index")
    assert not stages(cache)


def test_a_mistyped_command_suggests_the_right_one(clinlab):
    assert "Did you mean cache?" in clinlab("cahce", ok=False).stderr
