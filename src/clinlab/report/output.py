"""Writing a report's folder. Its manifest lists the files, so that the next report replaces those and no others."""

from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from clinlab.core.errors import ClinlabError
from clinlab.core.files import atomic, read_json, remove_unfinished, write_json
from clinlab.core.records import check_format
from clinlab.report.table import plain

FORMAT = 1
MANIFEST = ".clinlab-report.json"
_FOLDERS = ("", "tables", "figures")


def write_files(out: Path, files: Mapping[str, bytes], *, private: bool) -> None:
    """Replace the last report in a folder with these files. A file that no report wrote is never overwritten."""
    if out.exists() and not out.is_dir():
        raise ClinlabError(f"{plain(str(out))} is a file, and a report is a folder. Choose another with --out.")
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".clinlab-report.lock"):
        earlier = _earlier_files(out)
        if taken := [name for name in files if name not in earlier and (out / name).exists()]:
            raise ClinlabError(
                f"{plain(str(out / taken[0]))} was not written by clinlab report, and would be overwritten. "
                "Move it, or choose another folder with --out."
            )
        # The files are listed before they are written. If this process is killed, the next report can replace them.
        write_json(out / MANIFEST, {"format": FORMAT, "files": sorted({*earlier, *files})})
        for name in earlier.difference(files):
            (out / name).unlink(missing_ok=True)
        for folder in _FOLDERS:
            remove_unfinished(out / folder)
        for name, content in files.items():
            with atomic(out / name, private=private) as draft:
                draft.write_bytes(content)
        write_json(out / MANIFEST, {"format": FORMAT, "files": sorted(files)})


def _earlier_files(out: Path) -> set[str]:
    if not (out / MANIFEST).exists():
        return set()
    manifest = read_json(out / MANIFEST)
    check_format(manifest, out / MANIFEST, FORMAT)
    return {name for name in manifest.get("files", []) if name.rpartition("/")[0] in _FOLDERS and name[:1] not in "./"}
