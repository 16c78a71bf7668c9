import pytest

from qa_bench.errors import QABenchError
from qa_bench.systems.lemmas import open_pipeline


def kept(text, name="lookup", language="en"):
    [words] = open_pipeline(name, language)([text])
    return [word.lemma for word in words if word.content and not word.stop]


def test_lookup_keeps_the_lemmas_of_nouns_verbs_and_adjectives():
    assert kept("The Mice quickly ate green seeds.") == ["mouse", "eat", "green", "seed"]


def test_the_unfiltered_text_loses_only_its_punctuation():
    [words] = open_pipeline("lookup", "en")(["The mice, quickly!"])
    assert [word.lemma for word in words] == ["the", "mouse", "quickly"]


def test_a_trained_pipeline_tags_by_context():
    pytest.importorskip("en_core_web_sm", reason="spaCy's small English model is not installed")
    found = kept("The mice quickly ate green seeds.", "en_core_web_sm")
    assert found == ["mouse", "eat", "green", "seed"]


def test_chinese_is_segmented_and_tagged():
    pytest.importorskip("rjieba", reason="the zh extra is not installed")
    assert kept("铁是一种金属。", language="zh") == ["铁", "金属"]


def test_another_language_works_by_its_code():
    assert kept("Die Hunde und die Katzen", language="de") == ["hund", "katze"]


def test_a_missing_pipeline_says_how_to_get_it():
    with pytest.raises(QABenchError, match="spacy download en_core_web_xl"):
        open_pipeline("en_core_web_xl", "en")
