"""`rm3` against Anserini's searcher, on an index that Anserini built with document vectors."""

import json
import random
from pathlib import Path

import pytest

import qa_bench as qb
from qa_bench.parts.declaration import Context
from qa_bench.retrieval.index import open_index
from qa_bench.retrieval.lucene.jvm import java
from qa_bench.retrieval.registry import RETRIEVERS

LETTERS = {"en": "bcdfgklmnprtvé", "ru": "бвгджзклмнпрст"}


def corpus(language):
    draws = random.Random(0)
    words = ["".join(draws.choices(LETTERS[language], k=5)) for _ in range(300)]
    texts = [" ".join(draws.choices(words, k=draws.randint(3, 14))) for _ in range(200)]
    queries = [" ".join(draws.choices(words, k=3)) for _ in range(8)]
    return {f"p{n}": text for n, text in enumerate(texts)}, [*queries, "unheard", "?"]


def records(texts):
    return [json.dumps({"id": id_, "contents": text}) for id_, text in texts.items()]


def anserini_index(folder, texts, language, *flags):
    arguments = ["-input", "", "-index", str(folder), "-collection", "JsonCollection"]
    indexer = java("io.anserini.index.SimpleIndexer")([*arguments, "-language", language, *flags])
    indexer.addRawDocuments(records(texts))
    indexer.close()
    return folder


def anserini(folder, language, queries, k1=0.9, b=0.4, rm3=()):
    searcher = java("io.anserini.search.SimpleSearcher")(str(folder))
    if language != "en":
        searcher.set_language(language)
    searcher.set_bm25(k1, b)
    if rm3 is not None:
        searcher.set_rm3(*rm3)
    return [[(hit.docid, hit.score) for hit in searcher.search(query, 20)] for query in queries]


def ours(workspace, index, queries, **settings):
    retriever = RETRIEVERS.part({"name": "rm3", **settings}).build(
        Context(cache=workspace.cache), index
    )
    return [[(hit.id, hit.score) for hit in hits] for hits in retriever.search(queries, 20)]


@pytest.mark.parametrize(
    ("language", "settings", "theirs"),
    [
        ("en", {}, {}),
        (
            "en",
            {"k1": 1.5, "b": 0.7, "fb_terms": 4, "fb_docs": 2, "original_query_weight": 0.8},
            {"k1": 1.5, "b": 0.7, "rm3": (4, 2, 0.8)},
        ),
        ("ru", {}, {"rm3": (None, 10, 10, 0.5, False, False)}),
    ],
)
def test_it_is_anserinis_on_our_index_which_stays_as_it_was(workspace, language, settings, theirs):
    texts, queries = corpus(language)
    Path("corpus.jsonl").write_text("\n".join(records(texts)))
    index = qb.build_index("corpus.jsonl", language=language)
    before = {file: file.read_bytes() for file in index.path.glob("*/*")}
    oracle = anserini_index(workspace.root / "theirs", texts, language, "-storeDocvectors")

    found = ours(workspace, index, queries, **settings)

    assert found == anserini(oracle, language, queries, **theirs)
    assert {id_ for id_, _ in found[0]} - dict(
        anserini(oracle, language, queries, rm3=None)[0]
    ).keys()
    assert {file: file.read_bytes() for file in index.path.glob("*/*")} == before


@pytest.mark.parametrize("flags", [["-storeDocvectors"], []])
def test_another_tools_index_needs_no_vectors(workspace, flags):
    texts, queries = corpus("en")
    oracle = anserini_index(workspace.root / "oracle", texts, "en", "-storeDocvectors")
    index = open_index(anserini_index(workspace.root / "theirs", texts, "en", *flags))
    assert ours(workspace, index, queries) == anserini(oracle, "en", queries)
