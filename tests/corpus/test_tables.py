import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinlab.core.errors import ClinlabError
from clinlab.corpus.codes import check_code, split_codes
from clinlab.corpus.sources import SourceFile
from clinlab.corpus.tables import read_table

COLUMNS = {"code": ["code", "concept_id"], "term": ["term"]}


def rows_of(text, name="table.tsv"):
    return list(read_table(SourceFile(name, name, lambda: io.BytesIO(text.encode())), COLUMNS, COLUMNS))


def pairs(rows):
    return [(row.code("code"), row["term"]) for row in rows]


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "code\tterm\n007\tfever, high\n401.10\ttos\n",
        'code,term\r\n007,"fever, high"\r\n401.10,tos',
        "sep=;\rCODE ;Term;\r007;fever, high;\r;;\r  \r401.10;tos;\r",
        "Symptom codes, 2024\n\nterm|Concept ID|note\nfever, high|007\ntos|401.10|x\n",
        '"code"\t"term"\n"007"\t"fever, high"\n"401.10"\t"tos"\n',
        'code\tterm\n007\t"fever, high"\ncode\tterm\n401.10\ttos\n',
        'code, term\n007, "fever, high"\n401.10, tos\n',
        'code,term\n007, "fever, high"\n401.10, tos\n',
        '"Concept\nID",term\n007,"fever, high"\n401.10,tos\n',
        "| code | term |\n|---|---|\n| 007 | fever, high |\n| 401.10 | tos |\n",
        'code;term\n\'007;fever, high\n"=""401.10""";tos\n',
        "# A comment\n# code\tterm\n007\tfever, high\n401.10\ttos\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert pairs(rows_of(text)) == [("007", "fever, high"), ("401.10", "tos")]


@pytest.mark.parametrize(
    "terms", [['"mass effect" on the left', "tos"], ['"open', "between", 'closed"'], ['"all"', "a", "b"]]
)
def test_quote_marks_in_a_plain_tsv_are_text(terms):
    rows = rows_of("code\tterm\n" + "".join(f"1\t{term}\n" for term in terms))

    assert [row["term"] for row in rows] == terms


@given(st.lists(st.text('ab ,;"\té😀').filter(str.strip), min_size=1), st.sampled_from("\t,;"))
def test_what_a_csv_writer_wrote_is_read_back(terms, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([["code", "term"], *(["1", term] for term in terms)])

    assert [row.raw("term") for row in rows_of(file.getvalue())] == terms


def test_lines_are_numbered_as_an_editor_shows_them():
    rows = rows_of('Title\ncode,term\n1,"two\nlines"\n\n2,next\n')

    assert [row.line for row in rows] == [3, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,term\n1,fever, high\n", "line 2: the row has 3 cells"),
        ('code,term\n1,"fever\n2,tos\n', "line 2: a quote mark is not closed"),
        ("code,term,Code\n1,a,2\n", "two columns are named"),
        ("1,Jane has fever\n", "no header with a column for code"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_table_is_refused_without_quoting_it(text, message):
    with pytest.raises(ClinlabError, match=message) as refusal:
        rows_of(text, "table.csv")
    assert "fever" not in str(refusal.value)


@pytest.mark.parametrize("cell", ["1560", "1560.0", "1,560", "1.560", "1\xa0560", "1.56E+03", " 1560 "])
def test_a_whole_number_is_read_in_any_spelling(cell):
    assert rows_of(f"code\tterm\n{cell}\ta\n")[0].integer("code") == 1560


@pytest.mark.parametrize("cell", ["", "1.5", "-1", "NaN", "inf", "#N/A"])
def test_what_is_no_whole_number_is_refused(cell):
    with pytest.raises(ClinlabError, match="line 2: code must be a whole number"):
        rows_of(f"code\tterm\n{cell}\ta\n")[0].integer("code")


NUMBERS = ["1.23E+17", "1,23E+17", "1e+17", "1.00E-05", "246,658,005", "900000000000207000", "401.09999999999997"]
NAMED_DATES = ["02-Oct", "01. Jan", "3-Mär", "1-ene", "01-févr", "Okt 45", "set/12", "02.paź", "1.мар", "3月1日"]
WHOLE_DATES = ["01.02.2024", "1/2/24", "2345-07-01", "2024/3/1", "2024-03-01 00:00:00", "01-MAR-24", "1:30:00"]
ERRORS = ["#N/A", "#NV", "#WERT!", "#¡VALOR!", "#NOM?", "####"]


@pytest.mark.parametrize("code", [*NUMBERS, *NAMED_DATES, *WHOLE_DATES, *ERRORS])
def test_a_code_that_a_spreadsheet_changed_is_refused_by_name(code):
    with pytest.raises(ClinlabError, match="changed by a spreadsheet") as refusal:
        split_codes(f"C1|{code}", "here")
    assert code in str(refusal.value)


@pytest.mark.parametrize("code", ["401,1", "222,100", "222 100"])
def test_a_cell_with_a_decimal_comma_or_marked_thousands_is_no_code(code):
    with pytest.raises(ClinlabError, match=f"line 2: the code {code} was changed"):
        pairs(rows_of(f"code\tterm\n{code}\ta\n"))


LIKE_NUMBERS = ["1E50", "2E65.0", "250.0", "E11.9", "900000000000207008", "900000000000073002", "0389", "3.4.21.5"]
LIKE_DATES = ["2345-7", "8140/3", "01.01.01", "1310-10-2", "5-FU", "CA-125", "GEN-01", "OUT-12", "5-820.00", "#NOF"]


@pytest.mark.parametrize("code", [*LIKE_NUMBERS, *LIKE_DATES])
def test_real_codes_that_look_like_numbers_stay(code):
    assert check_code(code, "here") == code


def test_one_in_ten_long_codes_that_end_in_zero_has_a_true_check_digit():
    def passes(code):
        try:
            return check_code(code, "here") == code
        except ClinlabError:
            return False

    assert sum(passes(f"90000000000020{digit}0") for digit in range(10)) == 1
    assert passes("900000000000441003") and passes("999000011000000103") and passes("900000000000509007")


def test_codes_are_split_but_a_variant_is_one_id():
    assert split_codes(" D1| D2+D3", "here") == ("D1", "D2", "D3")
    assert split_codes("-1", "here") == ("NO_CODE",)
    assert split_codes("p|SUB|V|600|E", "here") == ("p|SUB|V|600|E",)
    assert split_codes("649,650,652", "here", ",") == ("649", "650", "652")


def test_the_terms_in_snomed_ct_s_notation_are_no_codes():
    assert split_codes("386661006 |Fever (finding)| + 49727002|Cough|", "here") == ("386661006", "49727002")
    assert split_codes("222100|D003920|", "here") == ("222100", "D003920")


@pytest.mark.parametrize("code", ["R50\x1b[2J", "Jane\nhas fever", "1" + "0" * 10**6], ids=["escape", "lines", "huge"])
def test_a_code_that_is_huge_or_has_control_characters_is_refused_and_not_shown(code):
    with pytest.raises(ClinlabError, match=r"^here: a code has a line break or a control character") as refusal:
        check_code(code, "here")
    assert str(refusal.value).isprintable() and "Jane" not in str(refusal.value)


def test_invisible_characters_are_no_part_of_a_code():
    assert check_code("\ufeffR50\u200b\0", "here") == "R50"


def test_a_space_that_begins_a_note_is_kept_where_the_header_has_none():
    assert rows_of("code,term\n1, fever\n", "table.csv")[0].raw("term") == " fever"


def test_a_row_number_that_no_sheet_can_have_is_refused(tmp_path):
    path = workbook(tmp_path / "small.xlsx", [["code", "term"], ["1", "fever"]])
    with zipfile.ZipFile(path) as small, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as far:
        for name in small.namelist():
            far.writestr(name, small.read(name).replace(b'<row r="2"', b'<row r="2000000000"'))

    with pytest.raises(ClinlabError, match="rows beyond the 1,048,576"):
        list(read_table(tmp_path / "far.xlsx", COLUMNS, COLUMNS))


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    table = [["Export"], [], ["Code", "Term"], [386661006, "fever"], [None, None], ["007", "tos"]]
    path = workbook(tmp_path / "terms.xlsx", [["Read me"]], table)

    assert [(row.line, row.code("code")) for row in read_table(path, COLUMNS, COLUMNS)] == [
        (4, "386661006"),
        (6, "007"),
    ]


@pytest.mark.parametrize("cell", [9.00000000000207e17, 401.1, datetime.date(2024, 10, 2)])
def test_a_workbook_cell_that_lost_what_was_typed_is_no_code(tmp_path, cell):
    path = workbook(tmp_path / "terms.xlsx", [["code", "term"], [cell, "fever"]])

    with pytest.raises(ClinlabError, match=r"line 2: the code .* was changed by a spreadsheet"):
        pairs(read_table(path, COLUMNS, COLUMNS))


def test_two_sheets_with_the_table_are_not_guessed_between(tmp_path):
    table = [["code", "term"], ["1", "fever"]]

    with pytest.raises(ClinlabError, match="several sheets"):
        list(read_table(workbook(tmp_path / "terms.xlsx", table, table), COLUMNS, COLUMNS))


def test_a_damaged_workbook_is_named(tmp_path):
    path = workbook(tmp_path / "terms.xlsx", [["code", "term"], ["1", "fever"]])
    content = bytearray(path.read_bytes())
    start = content.index(b"xl/workbook.xml") + len("xl/workbook.xml")
    content[start : start + 8] = b"\xff" * 8
    path.write_bytes(content)

    with pytest.raises(ClinlabError, match="is damaged"):
        list(read_table(path, COLUMNS, COLUMNS))
