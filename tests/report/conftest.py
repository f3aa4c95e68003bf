import pytest

from clinlab.report.build import write_report
from clinlab.report.figures import Figure


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a report's time, so tests of tables leave the figures' files empty."""
    monkeypatch.setattr(Figure, "render", lambda self: {"png": b"", "pdf": b""})


@pytest.fixture
def report(tmp_path, undrawn):
    """The report of the runs under tmp_path."""
    return lambda **options: write_report([tmp_path], tmp_path / "report", **options)
