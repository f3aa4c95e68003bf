"""Damaged files, full disks and killed writers."""

import resource
import subprocess
import sys

import pytest
from small_linking import write_task

from clinlab.core.cache import StageCache
from clinlab.core.files import atomic, write_text

TINY_RUN = ["rounds=4", "steps_per_round=2", "data.limit=6", "data.simulator.sections=0", "logger=none"]


def zero_some_bytes(file):
    content = bytearray(file.read_bytes())
    start = len(content) * 3 // 4
    content[start : start + len(content) // 8 + 1] = bytes(len(content) // 8 + 1)
    file.write_bytes(content)


@pytest.mark.parametrize("damage", [zero_some_bytes, lambda file: file.unlink(), lambda file: file.write_text("")])
def test_a_damaged_cache_entry_is_computed_again(tmp_path, damage):
    def stage():
        return StageCache(tmp_path).stage("s", 1, "key", lambda folder: (folder / "value").write_text("x" * 100))

    damage(stage() / "value")

    assert (stage() / "value").read_text() == "x" * 100


def test_a_damaged_tagger_is_refused(clinlab, tiny_bert, tmp_path):
    clinlab("ner", *TINY_RUN, f"backbone.name={tiny_bert}", "output_dir=run")
    (tmp_path / "note.txt").write_text("VA 6/9")
    zero_some_bytes(tmp_path / "run/model/model.safetensors")

    error = clinlab("predict", "run/model", "note.txt", "--out", "out.jsonl", ok=False).stderr

    assert "model.safetensors is missing or damaged" in error


@pytest.mark.parametrize("part", ["index/tfidf.safetensors", "encoder/model.safetensors"])
def test_a_damaged_linker_is_refused(clinlab, tiny_bert, tmp_path, part):
    overrides = [*write_task(tmp_path / "data"), "candidates=ensemble", f"encoder.name={tiny_bert}"]
    clinlab("link", *overrides, "output_dir=run")
    zero_some_bytes(tmp_path / "run/model" / part)

    error = clinlab("predict", "run/model", "data/test.jsonl", "--out", "out.jsonl", ok=False).stderr

    assert f"{part} is missing or damaged" in error


def test_a_federation_does_not_resume_from_damaged_weights(clinlab, tiny_bert, tmp_path, interrupt_after_round):
    arguments = ["ner", *TINY_RUN, f"backbone.name={tiny_bert}", "checkpoint_every=1", "output_dir=run"]
    with interrupt_after_round(2):
        clinlab(*arguments, ok=False)
    zero_some_bytes(min(tmp_path.glob("run/state/rounds/*.safetensors")))

    assert "they are damaged" in clinlab(*arguments, ok=False).stderr


def test_a_reranker_starts_again_after_a_damaged_checkpoint(clinlab, tiny_bert, tmp_path, monkeypatch):
    from clinlab.modeling.learner import TrainingModule

    task = [each for each in write_task(tmp_path / "data") if not each.startswith("data.validation")]
    arguments = ["link", *task, "reranker=shared", f"backbone.name={tiny_bert}"]
    clinlab(*arguments, "output_dir=whole", "cache_dir=first")
    start = TrainingModule.on_train_epoch_start

    def stop_in_the_second_epoch(learner):
        if learner.progress["epochs"]:
            raise KeyboardInterrupt
        start(learner)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingModule, "on_train_epoch_start", stop_in_the_second_epoch)
        assert clinlab(*arguments, "output_dir=run", "cache_dir=second", ok=False).returncode == 130
    zero_some_bytes(next(tmp_path.glob("second/**/last.ckpt")))

    assert "starts again" in clinlab(*arguments, "output_dir=run", "cache_dir=second").stderr
    whole, again = (tmp_path / run / "model/reranker/model.safetensors" for run in ("whole", "run"))
    assert whole.read_bytes() == again.read_bytes()


def test_a_file_that_does_not_fit_is_named_with_the_fix(clinlab_command, tiny_bert, tmp_path):
    def limit_the_size_of_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    command = [*clinlab_command, "ner", *TINY_RUN, f"backbone.name={tiny_bert}", "output_dir=run"]

    done = subprocess.run(command, cwd=tmp_path, preexec_fn=limit_the_size_of_files, capture_output=True, text=True)

    assert ".safetensors: File too large. Free some space" in done.stderr and done.returncode == 1


KILLED_WRITER = """
import os, pathlib, sys
from clinlab.core.files import atomic

with atomic(pathlib.Path(sys.argv[1]), private=True) as draft:
    draft.write_text("Mr Smith has gout")
    os.kill(os.getpid(), 9)
"""


def test_the_next_write_clears_a_killed_writers_draft_and_spares_a_live_one(tmp_path):
    with atomic(tmp_path / "live", private=True) as draft:
        draft.write_text("half")
        subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "killed"])
        assert any(b"Smith" in file.read_bytes() for file in tmp_path.rglob("killed"))

        write_text(tmp_path / "next", "whole", private=True)

    assert {file.name: file.read_text() for file in tmp_path.rglob("*")} == {"live": "half", "next": "whole"}


def test_escape_codes_in_a_message_do_not_reach_the_terminal(clinlab):
    error = clinlab("link", "data=files", "data.test=a\x1b[2Jb.jsonl", "kb.path=a\x1b[2Jb.tsv", ok=False).stderr

    assert "\x1b" not in error and r"a\x1b[2Jb" in error
