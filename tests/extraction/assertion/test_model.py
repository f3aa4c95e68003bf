import pytest
from marked_notes import letters, marked_note

from clinlab.core.errors import ClinlabError
from clinlab.corpus.document import Document, Span
from clinlab.extraction.assertion.kinds.model import TrainedClassifier
from clinlab.extraction.assertion.settings import AssertionSettings

FINDINGS = ["fever", "cough", "rash", "nausea", "edema", "pain", "itch", "gout", "acne", "angina", "ulcer", "tremor"]


def trained(*templates):
    classifier = TrainedClassifier(AssertionSettings.of(kind="model"))
    classifier.fit([marked_note(each.replace("X", finding)) for each in templates for finding in FINDINGS], [])
    return classifier


def flags(classifier, marked):
    return [each and letters(each) for each in classifier.classify(marked_note(marked))]


def test_it_learns_a_sites_own_words_and_leaves_rare_flags_to_the_rules(tmp_path, caplog):
    built = trained("She has nae {X|N}.", "She has {X}.", "No {X|N}.", "A bad {X}.")
    built.save(tmp_path)
    loaded = TrainedClassifier(built.settings)
    loaded.load(tmp_path)

    for classifier in (built, loaded):
        note = "She has nae {wheeze}. She has {vertigo}. Denies {chills}. Mother had {asthma}."
        assert flags(classifier, note) == ["N", "", "N", "O"]
    assert list(built.weights) == ["negated"] and "other_person is left to the rules" in caplog.text


def test_it_serves_a_language_without_rules_only_if_it_was_trained_on_it():
    classifier = trained("Sie hat kein {X|N} und schläft.", "Sie hat {X} und schläft.")

    assert flags(classifier, "Sie hat kein {Fieber} und schläft. Sie hat {Husten} und schläft.") == ["N", ""]
    assert flags(classifier, "Elle est sans {fièvre} depuis hier et ne tousse pas.") == [None]
    assert flags(classifier, "No {fever}.") == ["N"]


def test_a_word_of_a_single_note_is_not_stored():
    classifier = TrainedClassifier(AssertionSettings.of(kind="model", min_examples=1))
    classifier.fit([marked_note("Okafor has no {fever|N}."), marked_note("She has {fever}.")], [])

    assert "before has" in classifier.weights["negated"] and "okafor" not in str(classifier.weights)


def test_training_without_assertions_is_refused():
    with pytest.raises(ClinlabError, match=r"data\.train, and none has one.*assertion=rules"):
        TrainedClassifier(AssertionSettings.of(kind="model")).fit([Document("a", "fever", (Span(0, 5),))], [])
