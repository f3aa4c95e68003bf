import io
import shutil
import subprocess

import lxml.html
import pytest
from report.report_records import ner_run, notes, read_csv
from rich.console import Console

from clinlab.core.files import read_jsonl, write_jsonl
from clinlab.report.build import write_report
from clinlab.report.formats import print_table, to_csv, to_markdown
from clinlab.report.latex import escape, to_latex
from clinlab.report.table import Cell, Table, average, columns, interval, labels, mark_best, number

AWKWARD = ["a_b & 5% <b>", "=1+1", r"[x] \input{y} $\frac$ #~^|", "_β ≥ 視力 ñ ‘“38°”’", "@SUM(1)"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A drawn report whose labels, sites, settings and folders are all markup in some format."""
    folder = tmp_path_factory.mktemp("awkward")
    documents = [note for label in AWKWARD for note in notes(1, 2, label)]
    for place, setting in enumerate(AWKWARD[:3]):
        scored = {("stwt", site): documents for site in AWKWARD[1:3]}
        ner_run(folder / f'"><i>{place}', "stwt", scored, labels=AWKWARD, config={"backbone.name": setting})
    write_report([folder], folder / "report")
    return folder / "report"


def test_labels_stay_text_in_a_page_that_loads_nothing(awkward):
    page = lxml.html.parse(awkward / "index.html").getroot()

    assert set(AWKWARD) <= {cell.text for cell in page.iter("td")}
    assert not list(page.iter("b", "i", "script", "link"))
    assert all(link.startswith(("#", "data:image/png")) for _, _, link, _ in page.iterlinks())


def test_labels_stay_text_in_csv(awkward):
    fields = {field for path in awkward.glob("tables/*.csv") for row in read_csv(path) for field in row}

    assert {"a_b & 5% <b>", "'=1+1", "'@SUM(1)"} <= fields
    assert not [field for field in fields if field.startswith(("=", "@", "+"))]


def test_figures_are_written_as_png_and_pdf(awkward):
    starts = {path.suffix: path.read_bytes()[:4] for path in awkward.glob("figures/*figure2*")}

    assert starts == {".png": b"\x89PNG", ".pdf": b"%PDF"}


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
@pytest.mark.parametrize("whole", [True, False], ids=["report.tex", "a table with booktabs alone"])
def test_the_latex_compiles_and_labels_stay_text(awkward, tmp_path, whole):
    source = awkward / "report.tex" if whole else tmp_path / "report.tex"
    if not whole:
        body = r"\input{tables/ner-toy-table1-entities.tex}"
        source.write_text(rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}")

    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}", source]
    done = subprocess.run(command, cwd=awkward, capture_output=True, text=True, errors="replace")

    assert done.returncode == 0, done.stdout[-2000:]
    text = subprocess.run(["pdftotext", tmp_path / "report.pdf", "-"], capture_output=True, text=True).stdout
    assert all(part in text for part in ("b & 5% <b>", "=1+1", r"[x] \input{y} $\frac$ #"))


def test_control_characters_reach_nothing_that_a_report_prints_or_writes(clinlab, tmp_path, undrawn):
    controls = "\x1b\x07\x08\x7f\x9b\u202e"
    name = f"a{controls}[2Jb"
    for place, counts_only in enumerate((False, True)):
        given = {"labels": [name], "config": {"backbone.name": f"{name}{place}"}, "choices": {"data": name}}
        folder = tmp_path / name / f"{name}{place}"
        ner_run(folder, "stwt", {("stwt", name): notes(1, 2, name)}, counts_only=counts_only, **given)
    predictions = tmp_path / name / f"{name}0" / "predictions.jsonl"
    rows = [row | {"document": name + row["document"]} for row in read_jsonl(predictions)]
    write_jsonl(predictions, rows)

    passed = clinlab("report", name, "--check", "--examples")
    written = [path.read_text() for path in (tmp_path / name / "report").rglob("*") if path.is_file()]
    write_jsonl(predictions, [row | {"spans": []} for row in rows])
    failed, warned = clinlab("report", name, "--check", ok=False), clinlab("report", name)

    shown = [passed.stdout, failed.stderr, warned.stderr]
    assert all("[2Jb" in text for text in shown)
    assert set(controls).isdisjoint("".join(shown + written))


def one_column(*texts):
    return Table("t", "Title", "Caption.", columns("name"), [labels(text) for text in texts])


def test_labels_stay_text_in_markdown():
    lines = to_markdown(one_column("a_b & 5% <b>", "x|y\n*z* _w_ [l](u)")).splitlines()

    assert lines[4:6] == ["| a_b &amp; 5% &lt;b&gt; |", r"| x\|y \*z\* \_w\_ \[l\](u) |"]


def test_a_narrow_terminal_cuts_nothing_off_and_obeys_no_markup():
    shown = io.StringIO()

    print_table(one_column("[bold]x[/] :smile: \x1b[2J" + "y" * 60), Console(file=shown, width=20))

    assert "[bold]x[/] :smile:  [2J" + "y" * 60 in shown.getvalue()


def test_csv_has_numbers_with_a_column_for_each_deviation_and_bound():
    row = [Cell("-x"), average([-0.25, -0.75, -0.5]), interval((0.1, 0.2), []), number(None, missing="N/A")]

    text = to_csv(Table("t", "", "", columns("name", "F1", "CI", "F1"), [row]))

    assert text.splitlines() == ["name,F1,F1 sd,CI low,CI high,F1'", "'-x,-0.5,0.25,0.1,0.2,"]


def test_latex_sets_the_quotation_marks_that_word_processors_type():
    assert escape("St Mary’s “A”") == r"St Mary\textquoteright{}s \textquotedblleft{}A\textquotedblright{}"


def test_a_long_table_goes_on_over_pages():
    text = to_latex(one_column(*range(100)))

    assert (text.count(r"\begin{table}"), text.count(r"\label"), text.count(r"\\")) == (3, 1, 103)


def test_figures_that_print_alike_share_a_place():
    cells = mark_best([number(value) for value in (0.9001, 0.9004, 0.8, 0.1, None)], second=True)

    assert [cell.style for cell in cells] == ["bold", "bold", "underline", "", ""]
