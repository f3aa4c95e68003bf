"""ICD-10-CM and ClaML. The files are written for these tests, in the layouts of the releases."""

import shutil

import pytest

from clinlab.core.errors import ClinlabError
from clinlab.terminology.reading import read_terminology

TABULAR = """<?xml version="1.0" encoding="utf-8"?>
<ICD10CM.tabular><version>2026</version>
<chapter><name>18</name><desc>Symptoms (R00-R99)</desc>
  <section id="R50-R69"><desc>General symptoms (R50-R69)</desc>
    <diag><name>R50</name><desc>Fever of unknown origin [FUO]</desc>
      <excludes1><note>chills (R68.83)</note></excludes1>
      <diag><name>R50.9</name><desc>Fever, unspecified</desc>
        <inclusionTerm><note>Fièvre (high) NOS</note><note>Conditions classifiable to A00-B99</note></inclusionTerm>
      </diag></diag></section>
  <section id="R99"><desc>Death (R99)</desc><diag><name>R99</name><desc>Death</desc></diag></section>
</chapter>
<chapter><name>19</name><desc>Injury (S00-T88)</desc>
  <section id="S00-S09"><desc>Head (S00-S09)</desc>
    <diag><name>S06</name><desc>Intracranial injury</desc>
      <sevenChrDef><extension char="A">initial encounter</extension>
        <extension char="S">sequela</extension></sevenChrDef>
      <diag><name>S06.1X7</name><desc>Fatal edema</desc></diag></diag></section>
  <section id="T07-T88"><desc>Other injury (T07-T88)</desc></section>
  <section id="T07"><desc>Several (T07)</desc>
    <diag><name>T07</name><desc>Multiple injuries</desc>
      <sevenChrDef><extension char="A">initial encounter</extension></sevenChrDef></diag></section>
</chapter></ICD10CM.tabular>
"""
LISTED = [
    ("QA0", 0, "Genetic disorders"),
    ("QA00101", 1, "A gene's disorder"),
    ("R50", 0, "Fever of unknown origin"),
    ("R509", 1, "Fever, unspecified"),
    ("T07", 0, "Multiple injuries"),
    ("T07XXXA", 1, "Multiple injuries, initial encounter"),
]
ORDER = "".join(f"{n:05} {code:7} {flag} {name[:9]:60} {name}\r\n" for n, (code, flag, name) in enumerate(LISTED, 1))
CODES = "".join(f"{code:7} {name}\r\n" for code, flag, name in LISTED if flag)


def rubric(text, kind="preferred"):
    return f'<Rubric kind="{kind}"><Label xml:lang="en">{text}</Label></Rubric>'


CLAML = f"""<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE ClaML SYSTEM "ClaML.dtd">
<ClaML version="2.0.0">
<ModifierClass modifier="M4" code=".0">{rubric("With coma")}</ModifierClass>
<ModifierClass modifier="M4" code=".9">{rubric("Uncomplicated")}</ModifierClass>
<ModifierClass modifier="M5" code="0"><Meta name="excludeOnPrecedingModifier" value="M4 .0"/>{rubric("Stable")}
</ModifierClass>
<ModifierClass modifier="Q" code="xxx.1">{rubric("Mild")}</ModifierClass>
<Class code="IV" kind="chapter"><SubClass code="E10-E14"/><ModifiedBy code="Q"/>{rubric("Endocrine")}</Class>
<Class code="E10-E14" kind="block"><ModifiedBy code="M4"/>{rubric("Diabetes")}</Class>
<Class code="E10" kind="category"><SuperClass code="E10-E14"/><ModifiedBy code="M5"/>{rubric("Type 1")}
  {rubric('<Fragment type="list">Diabetes:</Fragment><Fragment type="list">labile</Fragment>', "inclusion")}
  {rubric("Sucré (<Reference>E14.-</Reference>)", "inclusion")}
  {rubric("<Para>Onset:</Para><List><ListItem><Para>early</Para></ListItem></List>", "inclusion")}
  {rubric("Neonatal diabetes", "exclusion")}</Class>
<Class code="E11" kind="category"><SuperClass code="E10-E14"/><Meta name="Rare" value="J"/>
  <ModifiedBy code="M4" all="false"><ValidModifierClass code=".9"/></ModifiedBy>
  {rubric("Second")}{rubric("Type 2", "preferredLong")}</Class>
<Class code="E12" kind="category" usage="aster"><SuperClass code="E10-E14"/><ExcludeModifier code="M4"/>
  <ModifiedBy code="M5"/>{rubric("Other")}</Class>
</ClaML>
"""


@pytest.fixture
def read(tmp_path):
    def run(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_terminology(tmp_path / name, **options)

    return run


def aliases(terminology):
    return {concept.id: concept.aliases for concept in terminology.concepts}


def test_the_tabular_list_gives_inclusion_terms_and_seventh_characters(read):
    terminology = read("x.xml", TABULAR)

    assert aliases(terminology) == {
        "R50": ("Fever of unknown origin [FUO]", "Fever of unknown origin", "FUO"),
        "R50.9": ("Fever, unspecified", "Fièvre (high) NOS", "Fever", "Fièvre"),
        "R99": ("Death",),
        "S06": ("Intracranial injury",),
        "S06.1X7": ("Fatal edema",),
        "S06.1X7A": ("Fatal edema, initial encounter",),
        "T07": ("Multiple injuries",),
        "T07.XXXA": ("Multiple injuries, initial encounter",),
    }
    assert terminology.ancestors("s061x7a") == {"S06.1X7A", "S06.1X7", "S06"}


def test_chapters_and_blocks_are_roots_and_become_concepts_only_on_request(read):
    assert list(read("x.xml", TABULAR, roots="R00-R99", where={"billable": True}).positions) == ["R50.9", "R99"]
    assert read("x.xml", TABULAR, where={"kind": None}).ancestors("T07") == {"T07", "T07-T88", "S00-T88"}


@pytest.mark.parametrize("text", [ORDER, CODES])
def test_the_text_files_give_the_codes_with_their_dots(read, text):
    terminology = read("x.txt", text, where={"billable": 1})

    assert list(terminology.positions) == ["QA0.0101", "R50.9", "T07.XXXA"]
    assert list(map(terminology.resolve, ["QA00101", "r509", "T07XXXA"])) == list(terminology.positions)
    assert aliases(terminology)["R50.9"] == ("Fever, unspecified", "Fever")
    assert list(read("x.txt", text, roots="S00-T88", where={"billable": 1}).positions) == ["T07.XXXA"]


def test_a_code_of_the_order_file_is_below_the_nearest_listed_code_that_it_begins_with(read):
    assert read("x.txt", ORDER).ancestors("T07XXXA") == {"T07.XXXA", "T07"}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"icd10cm-codes-2026.txt": CODES, "icd10cm-order-addenda-2026.txt": ORDER}, 3),
        ({"icd10cm-codes-2026.txt": CODES, "icd10cm-order-2026.txt": ORDER}, 6),
        ({"icd10cm-order.txt": ORDER, "tabular.xml": TABULAR, "index.xml": "<ICD10CM.index></ICD10CM.index>"}, 8),
        ({"icd10gm_claml.xml": CLAML, "ClaML.dtd": "not a DTD, and never opened"}, 7),
    ],
)
def test_a_download_is_read_from_the_file_that_says_the_most(tmp_path, files, count, zipped):
    (folder := tmp_path / "release/files").mkdir(parents=True)
    for name, text in (files | {"readme.txt": "Read me", "guide.pdf": "%PDF"}).items():
        (folder / name).write_text(text, encoding="utf-8", newline="")

    path = shutil.make_archive(folder.parent, "zip", folder.parent) if zipped else folder.parent

    assert len(read_terminology(path).concepts) == count


def test_two_years_in_one_folder_are_refused(tmp_path):
    for year in ("2025", "2026"):
        (tmp_path / f"icd10cm-codes-{year}.txt").write_text(CODES)

    with pytest.raises(ClinlabError, match=r"holds both icd10cm-codes-2025\.txt and icd10cm-codes-2026\.txt"):
        read_terminology(tmp_path)


def test_claml_gives_titles_inclusion_terms_and_the_codes_that_modifiers_make(read):
    terminology = read("x.xml", CLAML)

    assert aliases(terminology) == {
        "E10": ("Type 1", "Diabetes labile", "Sucré", "Onset early"),
        "E10.0": ("Type 1: With coma",),
        "E10.9": ("Type 1: Uncomplicated",),
        "E10.90": ("Type 1: Uncomplicated: Stable",),
        "E11": ("Type 2",),
        "E11.9": ("Type 2: Uncomplicated",),
        "E12": ("Other",),
    }
    assert terminology.ancestors("E1090") == {"E10.90", "E10.9", "E10"}


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ({"roots": "IV", "where": {"rare": "J"}}, ["E11", "E11.9"]),
        ({"where": {"usage": "aster"}}, ["E12"]),
        ({"where": {"kind": ["chapter", "block"]}}, ["IV", "E10-E14"]),
        ({"roots": "E11-E12"}, ["E11", "E11.9", "E12"]),
    ],
)
def test_a_part_of_claml_is_chosen_by_roots_and_by_what_the_file_says_of_each_class(read, options, codes):
    assert list(read("x.xml", CLAML, **options).positions) == codes


@pytest.mark.parametrize("text", [TABULAR, CLAML])
@pytest.mark.parametrize(
    ("declared", "encoding"), [("ISO-8859-1", "latin-1"), ("utf-8", "utf-8-sig"), ("utf-8", "utf-16")]
)
def test_xml_gives_the_same_concepts_however_it_was_saved(read, text, declared, encoding):
    assert read("x.xml", text.replace("utf-8", declared).encode(encoding)) == read("y.xml", text)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.xml", TABULAR[:400], r"line \d+: this is not well-formed XML"),
        ("x.xml", TABULAR.replace("<desc>Death</desc>", ""), "line 10: this diag has no desc"),
        ("x.xml", CLAML.replace('code="E12"', ""), r"line \d+: this Class has no code"),
        ("x.txt", ORDER * 2 + "00013 R51     1 Head", "line 13: expected a code of ICD-10-CM"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(read, name, text, message):
    with pytest.raises(ClinlabError, match=message):
        read(name, text)


def test_an_entity_from_another_file_is_never_read(read, tmp_path):
    (tmp_path / "other.txt").write_text("outside")
    entity = f'[<!ENTITY other SYSTEM "{(tmp_path / "other.txt").as_uri()}">]'

    with pytest.raises(ClinlabError, match="an entity from another file"):
        read("x.xml", CLAML.replace('SYSTEM "ClaML.dtd"', entity).replace("Type 1", "&other;"))
