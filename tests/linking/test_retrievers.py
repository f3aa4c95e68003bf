"""Retrievers as components: their settings, their options, and the checks on what they return."""

import subprocess
import sys

import pytest
from outside_packages import install_package
from pydantic import ValidationError

from clinlab.core.effects import effective_values, inactive_keys
from clinlab.core.errors import ClinlabError
from clinlab.linking.settings import RETRIEVERS, CandidateSettings
from clinlab.runs.plan import compose_settings
from clinlab.studies.link.linker import Linker
from clinlab.studies.link.settings import LinkSettings
from clinlab.terminology.concepts import Concept, Terminology

TERMINOLOGY = Terminology([Concept("C", "cough"), Concept("F", "fever"), Concept("R", "rash")])
PLUGINS = """
import numpy as np
from clinlab.linking.retrieve.base import Hits, Retriever

class Given(Retriever):
    def __init__(self, context, aliases=((0,),), scores=((0.5,),), score=None):
        super().__init__(context)
        self.hits, self.pair_scores = Hits(aliases, scores), score

    def search(self, queries, depth):
        return self.hits

    def score(self, queries, rows, aliases):
        return np.zeros(len(rows)) if self.pair_scores is None else self.pair_scores

class Shallow(Given):
    class Settings(Retriever.Settings):
        depth: int = 5

class Cosine(Retriever):
    uses_encoder = True

    def prepare(self):
        self.encoder = self.context.lazy_encoder()
        self.vectors = self.encoder.encode(self.aliases.strings)

    def represent(self, queries):
        return self.encoder.encode(queries)

    def search(self, queries, depth):
        return Hits(np.tile(np.arange(len(self.vectors)), (len(queries), 1)), queries @ self.vectors.T)
"""


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (tmp_path / "some_retrievers.py").write_text(PLUGINS)
    points = {name.lower(): f"some_retrievers:{name}" for name in ("Given", "Shallow", "Cosine")}
    install_package(tmp_path, monkeypatch, {"clinlab.retrievers": points})


def link(text, **candidates):
    return Linker(LinkSettings(candidates=candidates)).fit(TERMINOLOGY).link(text)[0]


@pytest.mark.parametrize("kind", [*RETRIEVERS.built_in, "ensemble"])
def test_a_kinds_file_gives_the_defaults_of_its_class(kind):
    assert compose_settings("link", [f"candidates={kind}"]).candidates == CandidateSettings.of(kind=kind)


def test_checking_the_settings_of_every_retriever_and_reranker_imports_no_slow_library():
    script = """
import sys
from clinlab.linking.rerank.settings import RerankerSettings
from clinlab.linking.settings import CandidateSettings
for group in (CandidateSettings, RerankerSettings):
    for kind in group.registry.built_in:
        group.of(kind=kind)
print(sorted({"torch", "lightning", "transformers", "sklearn", "scipy", "faiss"} & set(sys.modules)))
"""

    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_run_depends_only_on_the_keys_of_its_own_retrievers():
    def keys(**given):
        own = {"depth", "tfidf_depth", "min_df", "index", "whiten", "homonyms", "dense_share", "fusion"}
        return own & effective_values(CandidateSettings.of(**given)).keys()

    assert keys(kind="tfidf", depth=3, whiten=False) == {"tfidf_depth", "min_df"}
    assert keys(kind="dense", min_df=3) == {"depth", "index", "whiten", "homonyms"}
    assert keys() - keys(fusion="max", train_aliases=False) == {"dense_share", "whiten"}


def test_an_option_goes_to_the_members_that_accept_it(plugins):
    found = link("fevers", members=["tfidf", "given"], options={"aliases": [[2]], "scores": [[1.0]]}, document=0)

    assert (found.ranked, found.scores[0]) == (["R", "F"], 0.5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"members": ["tfidf", "given"], "options": {"alias": 1}}, "has no option alias.*aliases"),
        ({"kind": "tfidf", "options": {"min_df": 1}}, "Set candidates.min_df instead"),
        ({"kind": "given", "options": {"context": 1}}, "has no option context"),
        ({"members": ["dense", "shallow"]}, "dense and shallow both read candidates.depth.*256 and 5"),
        ({"members": "tfidf"}, "must be a list"),
        ({"members": ["ensemble"]}, "member of itself"),
    ],
)
def test_settings_that_no_retriever_could_follow_are_refused(plugins, given, message):
    with pytest.raises(ValidationError, match=message):
        LinkSettings(candidates=given)


def test_members_with_different_defaults_share_the_value_that_is_set(plugins):
    assert CandidateSettings.of(members=["dense", "shallow"], depth=9).depth == 9
    assert CandidateSettings.of(members=["tfidf", "shallow"]).depth == 5


def test_an_outside_retriever_can_use_the_encoder_and_its_model_keeps_it(plugins, tiny_bert, tmp_path):
    settings = LinkSettings(candidates={"kind": "cosine", "exact_first": False}, encoder={"name": str(tiny_bert)})

    Linker(settings).fit(TERMINOLOGY).save(tmp_path / "model")

    assert "encoder" not in inactive_keys(settings)
    assert Linker.load(tmp_path / "model").link("fever")[0].codes == ("F",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": [[7.0]]}, "`search`.*given.*from 7 to 7.*perfect match scores 1"),
        ({"scores": [[-1.5]]}, "between -1 and 1"),
        ({"scores": [[float("nan")]]}, "NaN or infinite"),
        ({"scores": [["high"]]}, "array of floats"),
        ({"aliases": [0], "scores": [0.5]}, r"shapes \(1,\) and \(1,\)"),
        ({"aliases": [[0], [1]], "scores": [[0.5], [0.5]]}, r"\(1 queries, hits\)"),
        ({"aliases": [[0, 1]]}, r"shapes \(1, 2\) and \(1, 1\)"),
        ({"aliases": [[0, 1], [0]]}, "rectangular"),
        ({"aliases": [[3]]}, "from 0 to 2"),
        ({"aliases": [[-2]]}, "from 0 to 2"),
        ({"aliases": [[0.0]]}, "not integers"),
        ({"score": [2.0]}, "`score`.*given.*between -1 and 1"),
        ({"score": [0.1, 0.1]}, "one score for each"),
    ],
)
def test_a_retriever_that_breaks_the_interface_is_named_with_the_fix(plugins, options, message):
    with pytest.raises(ClinlabError, match=message):
        link("fevers", members=["tfidf", "given"], options=options)


def test_rounding_negative_cosines_and_any_score_in_an_empty_column_are_accepted(plugins):
    options = {"aliases": [[0, 1, -1]], "scores": [[1.001, -0.4, float("-inf")]]}

    assert link("x", kind="given", options=options).ranked == ["C", "F"]
