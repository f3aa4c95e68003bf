import errno
import json
import signal
from functools import partial

import pytest
from filelock import FileLock

from clinlab.studies.link.study import LinkStudy


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_a_finished_run_is_skipped_and_never_overwritten_by_another_config(clinlab, task, tmp_path):
    clinlab("link", *task, "output_dir=run")
    first = result(tmp_path / "run")

    assert "skipped" in clinlab("link", *task, "output_dir=run", "logger=csv").stderr
    assert "candidates.k=64, not 3" in clinlab("link", *task, "output_dir=run", "candidates.k=3", ok=False).stderr
    assert result(tmp_path / "run") == first
    assert {"result.json", "predictions.jsonl", "config.yaml", "model"} <= {
        file.name for file in tmp_path.glob("run/*")
    }


def test_runs_without_an_output_dir_each_get_a_folder(clinlab, task, tmp_path):
    clinlab("link", *task)
    clinlab("link", *task, "candidates.k=3")

    assert len(list(tmp_path.glob("outputs/link/files/*/result.json"))) == 2


def test_changed_input_is_run_again_and_the_earlier_result_is_kept(clinlab, task, tmp_path):
    clinlab("link", *task, "output_dir=run")
    first = result(tmp_path / "run")
    with (tmp_path / "data/terms.tsv").open("a") as terms:
        terms.write("C6\tcough\n")

    clinlab("link", *task, "output_dir=run")

    assert result(tmp_path / "run")["inputs"] != first["inputs"]
    assert [result(kept) for kept in tmp_path.glob("run/.superseded-*")] == [first]


def test_a_run_can_be_made_again_from_its_own_config(clinlab, task, tmp_path):
    clinlab("link", *task, "candidates.k=3", "output_dir=run")

    clinlab("link", "--from", "run", "output_dir=again")

    first, again = result(tmp_path / "run"), result(tmp_path / "again")
    assert all(again[key] == first[key] for key in ("metrics", "identity", "choices"))


def test_a_folder_that_another_command_holds_is_refused(clinlab, task, tmp_path):
    with FileLock(tmp_path / "run/.lock"):
        assert "Another command" in clinlab("link", *task, "output_dir=run", ok=False).stderr


def test_a_users_own_files_are_not_overwritten(clinlab, task, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")

    assert "not a run's" in clinlab("link", *task, "output_dir=.", ok=False).stderr
    assert (tmp_path / "config.yaml").read_text() == "mine"


def lightning_exit():
    raise SystemExit


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("stop", "status"),
    [
        (lambda: signal.raise_signal(signal.SIGTERM), 143),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lightning_exit, 143),
        (full_disk, 1),
    ],
)
def test_a_stopped_run_is_not_believed_and_keeps_its_state(clinlab, task, tmp_path, monkeypatch, request, stop, status):
    real = LinkStudy.run
    # A shell's background job ignores SIGINT.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )

    def stopping_once(study, run):
        if not (run.state / "progress").exists():
            (run.state / "progress").touch()
            stop()
        return real(study, run)

    monkeypatch.setattr(LinkStudy, "run", stopping_once)

    assert clinlab("link", *task, "output_dir=run", ok=False).returncode == status
    assert not (tmp_path / "run/result.json").exists()
    clinlab("link", *task, "output_dir=run")
    assert not (tmp_path / "run/state").exists()


def test_an_unforeseen_error_keeps_its_message_in_a_private_file(clinlab, task, tmp_path, monkeypatch):
    monkeypatch.setattr(LinkStudy, "run", lambda *_: {}["Mr Smith has gout"])

    error = clinlab("link", *task, "output_dir=run", ok=False).stderr

    details = tmp_path / "run/state/failure.txt"
    assert "KeyError" in error and "Smith" not in error
    assert "Smith" in details.read_text() and details.stat().st_mode & 0o077 == 0
