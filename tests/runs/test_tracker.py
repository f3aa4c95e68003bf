import json
import os
import socket
import subprocess

from small_linking import write_task
from wandb.proto.wandb_internal_pb2 import Record

MARKER, KEY = "zqxmarkerzqx", "sk-0123456789abcdef"


def first_run_record(file):
    """A .wandb file is a 7-byte header, then records that each follow a checksum, a length and a type."""
    content, start = file.read_bytes(), 7
    while True:
        end = start + 7 + int.from_bytes(content[start + 4 : start + 6], "little")
        record = Record.FromString(content[start + 7 : end])
        if record.HasField("run"):
            return record.run
        start = end


def test_wandb_gets_a_run_for_each_point_in_one_group_and_no_text_or_key(clinlab_command, tmp_path):
    task = write_task(tmp_path / "data", MARKER)
    sweep = ["-m", "candidates.k=1,3", "logger=wandb", "output_dir=sweep"]

    done = subprocess.run(
        [*clinlab_command, "link", *task, *sweep],
        cwd=tmp_path,
        env={**os.environ, "OPENAI_API_KEY": KEY},
        capture_output=True,
        check=True,
    )

    files = list(tmp_path.glob("sweep/wandb/offline-run-*/*.wandb"))
    runs = [first_run_record(file) for file in files]
    assert sorted(run.job_type for run in runs) == ["link", "link", "report"]
    assert len({run.run_group for run in runs}) == 1 and len({run.run_id for run in runs}) == 3
    assert socket.gethostname() not in {run.host for run in runs}
    assert sum(b"test/recall@64" in file.read_bytes() for file in files) == 2
    assert any(json.loads(file.read_text())["data"] for file in tmp_path.glob("sweep/wandb/*/files/media/table/*"))
    written = {file: file.read_bytes() for file in (tmp_path / "sweep").rglob("*") if file.is_file()}
    assert {file.name for file, content in written.items() if MARKER.encode() in content} == {"predictions.jsonl"}
    assert not any(KEY.encode() in content for content in written.values())
    assert MARKER.encode() not in done.stdout + done.stderr


def test_the_csv_logger_writes_the_metrics(clinlab, task, tmp_path):
    clinlab("link", *task, "logger=csv", "output_dir=run")

    [metrics] = tmp_path.glob("run/csv/**/metrics.csv")
    assert "test/accuracy" in metrics.read_text()
