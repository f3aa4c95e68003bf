"""MEDIC in the layout of BioSyn: `id|alternative id||name|synonym`, with a concept or an alias on each line."""

from pathlib import Path

from clinlab.core.errors import ClinlabError
from clinlab.corpus.codes import check_code
from clinlab.corpus.text import read_lines
from clinlab.terminology.concepts import Collector, tidy


def read_medic(path: Path) -> Collector:
    collector = Collector()
    for number, line in read_lines(path):
        if line.lstrip().startswith("#"):
            collector.left_out["commented_rows"] += "||" in line
            continue
        if not line.strip():
            continue
        left, _, right = line.partition("||")
        ids = tidy(left.split("|"))
        if not ids or not right.strip("| \t"):
            raise ClinlabError(
                f"{path}, line {number}: expected ids and names, as in `D003920|222100||Diabetes|Diabetes Mellitus`. "
                "Mend the line, or set kb.format if this is another kind of file."
            )
        code, *others = (check_code(code, f"{path}, line {number}") for code in ids)
        collector.add(code, right.split("|"), alternative_ids=others)
    return collector
