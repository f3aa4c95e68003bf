"""The hierarchy, kb.roots, kb.where and replaced codes. The rows are invented."""

import json
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.terminology.concepts import Concept, ConceptCollector, Terminology
from clinlab.terminology.reading import load_terminology, read_terminology
from clinlab.terminology.selection import select_subtrees
from clinlab.terminology.settings import TerminologySettings
from clinlab.terminology.storage import restore_terminology, save_terminology

# Each row is a code, a name, a group and its parents.
ROWS = [
    ("X:1", "All", "top", []),
    ("X:2", "Sign", "sign", ["X:1"]),
    ("X:3", "Heading", "top", ["X:2"]),
    ("X:4", "Fever", "sign", ["X:3", "X:5"]),
    ("X:5", "Onset", "sign", ["X:1"]),
]
FILES = {
    "x.csv": "code,term,subset,parent\n" + "".join(f"{c},{n},{g},{'|'.join(p)}\n" for c, n, g, p in ROWS),
    "CTD_x.tsv": "# DiseaseName\tDiseaseID\tParentIDs\tSubset\n"
    + "".join(f"{n}\t{c}\t{'|'.join(p)}\t{g}|other\n" for c, n, g, p in ROWS),
    "x.jsonl": "".join(
        json.dumps({"concept_id": c, "canonical_name": n, "subset": [g], "parents": p}) + "\n" for c, n, g, p in ROWS
    ),
    "x.obo": "".join(
        f"[Term]\nid: {c}\nname: {n}\nsubset: {g}\n" + "".join(f'is_a: {each} {{source="a"}} ! b\n' for each in p)
        for c, n, g, p in ROWS
    ),
}


@pytest.fixture
def read(tmp_path):
    def run(name, content=None, **options):
        (tmp_path / name).write_text(content or FILES[name], encoding="utf-8")
        return read_terminology(tmp_path / name, **options)

    return run


def parents(terminology):
    return {concept.id: concept.parents for concept in terminology.concepts}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_parents_and_may_be_cut_by_roots_and_by_columns(read, name):
    whole = read(name)

    assert parents(whole) == {code: tuple(above) for code, _, _, above in ROWS}
    assert whole.ancestors("x_3") == {"X:1", "X:2", "X:3"}
    assert parents(read(name, roots=["X:2"])) == {"X:2": (), "X:3": ("X:2",), "X:4": ("X:3",)}
    assert parents(read(name, roots="X:1", where={"subset": "Sign"})) == {"X:2": (), "X:4": ("X:5", "X:2"), "X:5": ()}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"roots": ["X:2", "X:9"]}, "names X:9, which is no current code"),
        ({"roots": "fever"}, "the code of that name: X:4"),
        ({"where": {"subsets": "sign"}}, r"no such column\. Did you mean kb\.where\.[sS]ubset\?"),
        ({"where": {"subset": ["top", "signs"]}}, r"has 'signs'\. Did you mean sign\?"),
        ({"where": {"subset": "zzz"}}, "Choose from: .*sign"),
        ({"roots": "X:4", "where": {"subset": "top"}}, "holds no concepts.*Check kb.roots and kb.where"),
    ],
)
def test_a_choice_that_fits_nothing_is_refused_with_advice(read, name, options, message):
    with pytest.raises(ClinlabError, match=message):
        read(name, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,term\nA00,a\n", "gives no concept a parent"),
        ("code,term,parent\nA00,a,Gut\n", "Gut, are none of its codes"),
    ],
)
def test_roots_need_a_hierarchy(read, text, message):
    assert not read("x.csv", text).has_hierarchy
    with pytest.raises(ClinlabError, match=message):
        read("x.csv", text, roots="A00")


@pytest.mark.parametrize(
    ("text", "root", "codes"),
    [
        ("code,term,parent\n401.1,a,\n401.10,b,\n401.101,c,401.10\n", "401.10", ["401.10", "401.101"]),
        ("code,term,parent\n900000000000207008,a,\n5,b,900000000000207008\n6,c,\n", 900000000000207008, None),
        ("code,term,parent\n12,a,\n13,b,12.0\n14,c,\n", 12, ["12", "13"]),
        ("code,term,parent\nA00.0,a,\nA00.01,b,a000\nA00.1,c,\n", "A000", ["A00.0", "A00.01"]),
        ("code,term,parent\nA00,a,\nA00.0,b,A00\nC00,c,\n", "A00-B99", ["A00", "A00.0"]),
        ("id,code,term,parent_id\n1,R50,a,\n2,R50.9,b,1\n3,R05,c,\n", "R50", ["R50", "R50.9"]),
        ("code,term,parents\nC1,a,[]\nC2,b,\"['C3', 'C1']\"\nC3,c,\nC4,d,C3; C1\n", "C1", ["C1", "C2", "C4"]),
        ("code,term,parent,active\nC1,a,,1\nC2,b,C1,0\nC3,c,C2,1\n", "C1", ["C1", "C3"]),
    ],
)
def test_roots_and_parents_are_found_as_people_write_them(read, text, root, codes):
    assert list(read("x.csv", text, roots=root).positions) == (codes or [str(root), "5"])


def test_a_code_that_was_read_as_a_decimal_number_is_refused():
    with pytest.raises(ValidationError, match="Put it in quotes"):
        TerminologySettings(roots=[401.10])


def test_a_format_without_columns_is_chosen_from_by_type_alone(read):
    with pytest.raises(ClinlabError, match=r"Choose from: type\."):
        read("medic.txt", "D1||Fever\n", where={"domain": "a"})


def test_an_obo_term_has_the_namespace_of_its_file_unless_it_has_its_own(read):
    text = "default-namespace: signs\n[Term]\nid: X:1\nname: a\n[Term]\nid: Y:2\nname: b\nnamespace: drugs\n"

    assert list(read("x.obo", text, where={"namespace": "signs"}).positions) == ["X:1"]
    assert list(read("x.obo", text, where={"prefix": "Y"}).positions) == ["Y:2"]


@pytest.mark.parametrize("name", ["x.csv", "x.jsonl"])
def test_a_chain_of_replacements_leads_to_its_end_unless_it_forks_or_circles(read, name):
    rows = {"C1": [], "C2": ["C1"], "C3": ["C2"], "C4": ["C1", "C7"], "C5": ["C6"], "C6": ["C5"], "C7": []}
    if name == "x.csv":
        text = "code,term,replaced_by\n" + "".join(f"{code},a,{'|'.join(new)}\n" for code, new in rows.items())
    else:
        records = ({"concept_id": code, "canonical_name": "a", "replaced_by": new} for code, new in rows.items())
        text = "\n".join(map(json.dumps, records))

    assert list(map(read(name, text).resolve, rows)) == ["C1", "C1", "C1", None, None, None, "C7"]


def test_the_cache_keeps_each_part_apart(read, tmp_path):
    read("x.csv")
    cache = StageCache(tmp_path / "cache")
    parts = [{}, {"roots": ["X:2"]}, {"where": {"subset": ["top"]}}] * 2

    loaded = [load_terminology(TerminologySettings(path=tmp_path / "x.csv", **part), cache) for part in parts]

    assert [len(each.concepts) for each in loaded] == [5, 3, 2] * 2
    assert loaded[:3] == loaded[3:]


def test_parents_are_stored_and_are_no_part_of_the_key_of_linking_s_stages(tmp_path):
    flat = Terminology([Concept("1", "a"), Concept("2", "b")])
    deep = Terminology([flat.concepts[0], replace(flat.concepts[1], parents=("1",))], has_omop_ids=True)
    save_terminology(deep, tmp_path / "t.jsonl")

    restored = restore_terminology(tmp_path / "t.jsonl")

    assert (restored, restored.has_omop_ids) == (deep, True)
    assert (flat.key, flat.describe()) == (deep.key, deep.describe())
    assert flat.hierarchy_key != deep.hierarchy_key
    assert deep.key == "9c18c2a6c0769bfb24019036c912ddd3"


def test_a_terminology_that_was_stored_without_parents_still_loads(tmp_path):
    heading = {"format": 1, "name": "x", "concepts": 1, "aliases": 1, "umls_aliases": 0, "stand_in": False}
    row = {"concept_id": "1", "canonical_name": "a", "aliases": [], "types": [], "alternative_ids": []}
    (tmp_path / "t.jsonl").write_text(f"{json.dumps(heading)}\n{json.dumps(row)}\n")

    restored = restore_terminology(tmp_path / "t.jsonl")

    assert (restored.concepts, restored.ancestors("1"), restored.ancestors("9")) == ([Concept("1", "a")], {"1"}, {"9"})


def test_a_deep_chain_that_closes_in_a_circle_is_walked_quickly(read):
    size = 20_000
    rows = "".join(f"C{n},a,C{(n + 1) % size},{n % 1000}\n" for n in range(size))
    start = time.process_time()

    whole = read("x.csv", f"code,term,parent,rest\n{rows}", roots="C7")
    part = read("x.csv", f"code,term,parent,rest\n{rows}", roots="C7", where={"rest": 0})

    assert (len(whole.ancestors("C0")), len(part.ancestors("C0"))) == (size, size // 1000)
    assert time.process_time() - start < 5


CODES = st.sampled_from("abcdefg")


@given(st.sets(st.tuples(CODES, CODES), min_size=1), st.sets(CODES, min_size=1))
def test_leaving_concepts_out_keeps_who_is_above_whom_among_the_others(steps, kept):
    collector = ConceptCollector()
    for code, parent in sorted(steps):
        collector.add_parents(code, [parent])
    above = {(code, code) for code in "abcdefg"}
    for _ in range(7):
        above |= {(code, parent) for code, middle in above for child, parent in steps if child == middle}

    part = Terminology(select_subtrees(collector, [Concept(code, code) for code in sorted(kept)], None, "x"))

    assert {(code, other) for code in kept for other in part.ancestors(code)} == {p for p in above if {*p} <= kept}
