"""The least that a user of each peer would write. `python -m benchmarks.peers NAME ARGUMENT…`."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def records(file):
    with Path(file).open(encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def documents(folder):
    for each in records(Path(folder, "corpus.jsonl")):
        yield each["_id"], f"{each.get('title', '')} {each['text']}"


def judged(folder):
    """The test queries by id, and their qrels."""
    qrels = {}
    for line in Path(folder, "qrels/test.tsv").read_text().splitlines()[1:]:
        query, document, grade = line.split("\t")
        qrels.setdefault(query, {})[document] = int(grade)
    queries = records(Path(folder, "queries.jsonl"))
    return {each["_id"]: each["text"] for each in queries if each["_id"] in qrels}, qrels


def ndcg(qrels, run):
    from ir_measures import nDCG

    return (nDCG @ 10).calc_aggregate(qrels, run)


def bm25s(folder):
    import bm25s
    import Stemmer

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("porter"), "show_progress": False}
    (ids, texts), (queries, qrels) = zip(*documents(folder), strict=True), judged(folder)
    model = bm25s.BM25(k1=0.9, b=0.4)
    model.index(bm25s.tokenize(list(texts), **options), show_progress=False)
    tokens = bm25s.tokenize(list(queries.values()), **options)
    found = zip(queries, *model.retrieve(tokens, k=100, show_progress=False), strict=True)
    return ndcg(
        qrels, {q: {ids[n]: float(s) for n, s in zip(a, b, strict=True)} for q, a, b in found}
    )


def pyterrier(folder):
    import pandas as pd
    import pyterrier as pt

    queries, qrels = judged(folder)
    with TemporaryDirectory() as place:
        rows = ({"docno": id_, "text": text} for id_, text in documents(folder))
        index = pt.terrier.IterDictIndexer(place).index(rows)
        bm25 = pt.terrier.Retriever(index, wmodel="BM25", num_results=100)
        found = (pt.rewrite.tokenise() >> bm25)(
            pd.DataFrame(queries.items(), columns=["qid", "query"])
        )
    return ndcg(qrels, found.rename(columns={"qid": "query_id", "docno": "doc_id"}))


def anserini_index(folder, index):
    """With the document vectors that its RM3 wants."""
    from qa_bench.retrieval.lucene.jvm import java

    with TemporaryDirectory() as place:
        lines = (json.dumps({"id": id_, "contents": text}) for id_, text in documents(folder))
        Path(place, "all.jsonl").write_text("\n".join(lines))
        flags = f"-collection JsonCollection -input {place} -storeDocvectors -quiet -index"
        java("io.anserini.index.IndexCollection").main([*flags.split(), index])


def anserini_rm3(folder, index):
    from qa_bench.retrieval.lucene.jvm import java, java_list
    from qa_bench.retrieval.retriever import cores

    (queries, qrels), searcher = judged(folder), java("io.anserini.search.SimpleSearcher")(index)
    searcher.set_bm25(0.9, 0.4)
    searcher.set_rm3()
    found = searcher.batch_search(
        java_list([*queries.values()]), java_list([*queries]), 100, cores()
    )
    return ndcg(qrels, {id_: {hit.docid: hit.score for hit in found.get(id_)} for id_ in queries})


def sentence_transformers(folder):
    from sentence_transformers import SentenceTransformer, util

    (ids, texts), (queries, qrels) = zip(*documents(folder), strict=True), judged(folder)
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    found = util.semantic_search(model.encode([*queries.values()]), model.encode(texts), top_k=100)
    rows = ({ids[hit["corpus_id"]]: hit["score"] for hit in hits} for hits in found)
    return ndcg(qrels, dict(zip(queries, rows, strict=True)))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
