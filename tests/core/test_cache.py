import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic, read_jsonl
from clinlab.core.hashing import digest, digest_path
from clinlab.core.records import check_format


def write(text):
    return lambda folder: (folder / "value").write_text(text)


def test_a_stage_is_built_once_for_each_key_and_version(tmp_path):
    cache = StageCache(tmp_path)

    asked = [
        (1, {"a": 1, "b": 2}, "first"),
        (1, {"b": 2, "a": 1}, "again"),
        (1, {"a": 2}, "other"),
        (2, {"a": 2}, "new"),
    ]
    found = [(cache.stage("s", version, key, write(text)) / "value").read_text() for version, key, text in asked]

    assert found == ["first", "first", "other", "new"]


def test_jobs_that_need_the_same_stage_build_it_once(tmp_path):
    caches = [StageCache(tmp_path) for _ in range(4)]

    with ThreadPoolExecutor() as pool:
        folders = set(pool.map(lambda cache: cache.stage("s", 1, "key", lambda _: time.sleep(0.1)), caches))

    assert len(folders) == sum(len(cache.computed) for cache in caches) == 1


def test_a_failed_build_leaves_only_its_workspace(tmp_path):
    cache = StageCache(tmp_path)

    def failing(folder):
        write("half")(folder)
        write("checkpoint")(cache.workspace("s", 1, "key"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.stage("s", 1, "key", failing)
    assert [file.read_text() for file in tmp_path.rglob("value")] == ["checkpoint"]

    built = cache.stage("s", 1, "key", write("whole"))
    assert [file.read_text() for file in tmp_path.rglob("value")] == ["whole"]
    assert (built / "value").stat().st_mode & 0o077 == 0


def test_a_path_cannot_be_part_of_a_key():
    with pytest.raises(TypeError):
        digest({"file": Path("a")})


def test_a_folders_hash_follows_its_content_and_not_its_place(tmp_path):
    for name, text in [("a", "x"), ("b", "x"), ("c", "y")]:
        (tmp_path / name).mkdir()
        write(text)(tmp_path / name)

    assert digest_path(tmp_path / "a") == digest_path(tmp_path / "b") != digest_path(tmp_path / "c")


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("old", "new"):
        with atomic(tmp_path / "model") as draft:
            draft.mkdir()
            (draft / name).touch()

    assert [path.name for path in tmp_path.rglob("*")] == ["model", "new"]


def test_damaged_and_newer_records_are_named(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{}\n{"a"')

    with pytest.raises(ClinlabError, match=r"rows\.jsonl, line 2"):
        list(read_jsonl(tmp_path / "rows.jsonl"))
    with pytest.raises(ClinlabError, match="Upgrade"):
        check_format({"format": 99}, tmp_path)
