import csv
from dataclasses import replace

import pytest

from clinlab.core.cache import StageCache
from clinlab.core.errors import ClinlabError
from clinlab.core.records import SPLITS
from clinlab.corpus.document import Document, Span
from clinlab.corpus.labels import count_labels
from clinlab.corpus.reading import read_documents
from clinlab.corpus.writing import write_documents
from clinlab.studies.ner.data import hash_inputs, load_sites
from clinlab.studies.ner.data_settings import NerDataSettings
from clinlab.studies.ner.datasets.disease_federation import DOWNLOADS, trial_of
from clinlab.studies.ner.labels import choose_labels


@pytest.fixture
def file(tmp_path):
    def write(name, label="Disease", count=10):
        spans = (Span(0, 5, label), Span(6, 9, "Other"))
        write_documents(
            [Document(f"{name}{n}", f"fever and {name}{n}", spans) for n in range(count)], tmp_path / f"{name}.jsonl"
        )
        return tmp_path / f"{name}.jsonl"

    return write


def load(splits=SPLITS, only=None, **settings):
    data = NerDataSettings.of(**settings)
    hash_inputs(data, splits, StageCache(), only)
    return load_sites(data, splits, StageCache(), only)


def sizes(sites):
    return {site.name: [len(documents) for documents in site.splits.values()] for site in sites}


def test_sites_map_their_labels_and_get_the_splits_they_lack(file):
    first = {"train": file("a", "COND"), "test": file("b", "COND"), "labels": {"COND": "Disease"}}

    sites = load(kind="files", sites={"south": {"path": file("c"), "labels": ["Disease"]}, "north": first})

    assert sizes(sites) == {"north": [9, 1, 10], "south": [7, 1, 2]}
    assert [count_labels(site.splits["train"]) for site in sites] == [{"Disease": 9}, {"Disease": 7}]


def test_without_test_its_file_is_never_opened_and_train_is_the_same(file, tmp_path):
    whole = load(kind="files", sites={"a": {"train": file("a"), "test": file("b", "Rare")}})[0]

    part = load(SPLITS[:2], kind="files", sites={"a": {"train": file("a"), "test": tmp_path / "missing"}})[0]

    assert part.splits == {split: whole.splits[split] for split in SPLITS[:2]}


def test_one_site_reads_no_other_site_s_files(file, tmp_path):
    sites = {"here": {"path": file("a")}, "there": {"path": tmp_path / "missing"}}

    assert sizes(load(only="here", kind="files", sites=sites)) == {"here": [7, 1, 2]}
    with pytest.raises(ClinlabError, match="Did you mean here"):
        load(only="her", kind="files", sites=sites)


def test_sites_that_cannot_be_compared_fairly_are_refused(file):
    first = {"train": file("a"), "test": file("b")}

    with pytest.raises(ClinlabError, match="Train of a and test of b share 9"):
        load(kind="files", sites={"a": first, "b": {"train": file("c"), "test": file("a")}})
    with pytest.raises(ClinlabError, match="DISEASE and Disease"):
        load(kind="files", sites={"a": first, "b": {"path": file("c", "DISEASE")}})
    with pytest.raises(ClinlabError, match="has no test split"):
        load(kind="files", sites={"a": {"train": file("a")}})


def test_simulated_sites_are_limited_picked_and_dealt():
    small = {"us": dict.fromkeys(SPLITS, 8), "uk": dict.fromkeys(SPLITS, 8)}

    assert sizes(load(simulator=small, include="uk", limit=3)) == {"uk": [3, 3, 3]}
    dealt = load(simulator=small, deal={"sites": 4})
    assert sizes(dealt) == {f"site{number}": [4, 4, 4] for number in (1, 2, 3, 4)}
    assert load(only="site3", simulator=small, deal={"sites": 4}) == [dealt[2]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "files"}, "needs a site"),
        ({"sites": {"a": {"path": "x"}}}, "Add data=files"),
        ({"kind": "files", "sites": {"../a": {"path": "x"}}}, "a site's name"),
        ({"kind": "files", "sites": {"a": {"path": "x", "test": "y"}}}, "Set either"),
        ({"kind": "files", "sites": {"a": {"path": "x", "format": "conl"}}}, "Did you mean conll"),
        ({"kind": "disease_federation", "include": ["ncib"]}, "Did you mean ncbi"),
        ({"deal": {"size_ratio": 2}}, "Set data.deal.sites"),
    ],
)
def test_impossible_settings_name_their_fix(settings, message):
    with pytest.raises(ValueError, match=message):
        NerDataSettings.of(**settings)


def test_chia_must_be_brought_by_the_user():
    with pytest.raises(ClinlabError, match=r"your own copy .* data\.include"):
        load(kind="disease_federation", include="chia")


@pytest.mark.parametrize("split_seed", [0, 1])
def test_no_trial_is_trained_on_at_one_site_and_scored_at_another(real_data, split_seed):
    chia, neuro = load(
        kind="disease_federation", root=real_data / "ner", include=["chia", "neurotrialner"], split_seed=split_seed
    )
    train, validation, test = (
        {trial_of(one) for site in (chia, neuro) for one in site.splits[split]} for split in SPLITS
    )

    assert not train & (validation | test) and not validation & test
    assert sizes([chia, neuro]) == {"chia": [1400, 200, 400], "neurotrialner": [787, 153, 153]}
    assert count_labels(neuro.splits["test"]) == {"Disease": 683}


def test_pinned_addresses_are_those_of_the_manifest(real_data):
    with (real_data / "ner" / "MANIFEST.tsv").open() as manifest:
        listed = {row["path"]: row for row in csv.DictReader(manifest, delimiter="\t")}
    pinned = {
        f"{one.name}/{name}": remote for one in DOWNLOADS.values() for name, remote in one.files.items() if remote
    }

    assert len(pinned) == 9
    for path, remote in pinned.items():
        assert remote.url.endswith("/{source_repo}/{commit}/{source_path}".format(**listed[path]))
        assert remote.sha256 == listed[path]["sha256"]


def test_the_same_notes_at_two_sites_are_refused_and_a_common_test_set_is_not(file, tmp_path):
    write_documents([replace(note, id=f"new-{note.id}") for note in read_documents(file("a"))], tmp_path / "new.jsonl")
    first = {"train": file("a"), "test": file("b")}

    for second in ({"path": tmp_path / "new.jsonl"}, {"train": tmp_path / "new.jsonl", "test": file("c")}):
        with pytest.raises(ClinlabError, match="Train of a and train of b share"):
            load(kind="files", sites={"a": first, "b": second})
    assert len(load(kind="files", sites={"a": first, "b": {"train": file("c"), "test": file("b")}})) == 2


@pytest.mark.parametrize("only", [None, "b"])
def test_a_typo_in_a_site_s_labels_and_a_site_without_spans_are_refused(file, tmp_path, only):
    write_documents([Document(f"n{n}", f"well {n}") for n in range(10)], tmp_path / "bare.jsonl")
    mistyped = {"path": file("b", "Condition"), "labels": {"Conditon": "Disease", "Other": "Other"}}

    with pytest.raises(ClinlabError, match=r"names Conditon, .* drops 10 spans .* Did you mean Condition"):
        load(only=only, kind="files", sites={"a": {"path": file("a")}, "b": mistyped})
    with pytest.raises(ClinlabError, match="has no annotated span"):
        load(only=only, kind="files", sites={"a": {"path": file("a")}, "b": {"path": tmp_path / "bare.jsonl"}})


def test_a_label_that_a_site_lacks_does_no_harm_if_no_span_is_dropped(file):
    (site,) = load(kind="files", sites={"a": {"path": file("a"), "labels": ["Disease", "Other", "Drug"]}})

    assert count_labels(site.splits["train"]) == {"Disease": 7, "Other": 7}


@pytest.mark.parametrize("typo", ["Diseas", "Diseases", "Disaese", "Diseace"])
def test_a_typo_beside_the_right_name_in_one_map_is_refused(file, typo):
    site = {"path": file("a", "COND"), "labels": {"COND": "Disease", "Other": typo}}

    with pytest.raises(ClinlabError, match=rf"{typo}.*differ by one letter"):
        load(kind="files", sites={"a": site})


@pytest.mark.parametrize(
    "names", ["Hypotension Hypertension", "Abduction Adduction", "VAODDIST VAOSDIST", "StageII StageIII", "va_od va_os"]
)
def test_names_that_are_alike_and_meant_to_differ_are_kept(file, names):
    labels = dict(zip(("COND", "Other"), names.split(), strict=True))

    (site,) = load(kind="files", sites={"a": {"path": file("a", "COND"), "labels": labels}})

    assert count_labels(site.splits["train"]).keys() == set(names.split())


def test_a_typo_in_the_common_name_of_a_label_is_refused_in_a_simulation_and_at_a_real_site(file):
    sites = {"a": {"path": file("a")}, "b": {"path": file("b", "COND"), "labels": {"COND": "Diseas", "Other": "Other"}}}

    with pytest.raises(ClinlabError, match=r"gives the name Diseas, which no other site has\. Did you mean Disease"):
        load(kind="files", sites=sites)
    real_site = load(only="b", kind="files", sites=sites)
    with pytest.raises(ClinlabError, match="labels names Disease, and the site b has Diseas instead"):
        choose_labels(real_site, ["Disease", "Other"], every_site=False)
    with pytest.raises(ClinlabError, match="site b has no training span with any of the labels Drug"):
        choose_labels(real_site, ["Drug"], every_site=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "A cough"}'),
        ("a.jsonl", '{"tokens": ["A", "cough"]}'),
        ("a.json", '[{"id": 1, "data": {"text": "A cough"}, "annotations": []}]'),
        ("a.conll", "A\ncough\n"),
        ("a.txt", "A cough"),
        ("a.csv", "id,text\n1,A cough\n"),
    ],
)
def test_a_blind_test_set_loads(file, tmp_path, name, content):
    (tmp_path / name).write_text(content)

    (site,) = load(kind="files", sites={"a": {"train": file("train"), "test": tmp_path / name, "labels": ["Disease"]}})

    assert [(note.text, note.spans) for note in site.splits["test"]] == [("A cough", ())]


def test_labels_that_are_alike_in_the_files_themselves_are_no_typo(file):
    files = {name: {"path": file(name, name), "labels": [name, "Other"]} for name in ("Hypotension", "Hypertension")}

    sites = load(kind="files", sites=files)

    assert choose_labels(sites, ["Hypotension", "Other"]) == ["Hypotension", "Other"]
