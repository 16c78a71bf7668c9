"""Exams and corpora by name, through git, urllib, `datasets` and ir_datasets, from local copies."""

import json
import shutil
import tarfile
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest

import qa_bench as qb
from qa_bench.corpus.reading import read_corpus
from qa_bench.corpus.source import CorpusSettings
from qa_bench.exams.catalogue import CATALOGUE, OPENBOOKQA
from qa_bench.files import downloads
from qa_bench.files.downloads import Download, fetch_file
from qa_bench.files.options import NO_OPTIONS

GASES = ["iron", "helium", "salt", "sand"]
ASKS = {"question": "Which is a gas?"}
# Each one's fields on the Hub, as other projects' loaders use them.
RECORDS = {
    "race": [
        {"example_id": "high1.txt", "article": "A balloon of helium rose.", "answer": "B"}
        | {"question": stem, "options": GASES}
        for stem in ("What rose?", "What filled it?")
    ],
    "medqa": [
        ASKS
        | {"answer": "helium", "options": dict(zip("ABCD", GASES, strict=True))}
        | {"meta_info": "step1", "answer_idx": "B", "metamap_phrases": ["gas"]}
    ],
    "medmcqa": [
        {"id": "a1", **ASKS, **dict(zip(("opa", "opb", "opc", "opd"), GASES, strict=True))}
        | {"cop": 1, "choice_type": "single", "exp": None, "subject_name": "Chemistry"}
    ],
    "mmlu-pro": [
        {"question_id": 70, **ASKS, "options": GASES, "answer": "B", "answer_index": 1}
        | {"cot_content": "", "category": "chemistry", "src": "ori_mmlu"}
    ],
    "mmlu": [{**ASKS, "subject": s, "choices": GASES, "answer": 1} for s in ("art", "art", "law")],
    "qasc": [
        {"id": "1", **ASKS, "choices": {"text": GASES, "label": list("ABCD")}, "answerKey": "B"}
        | {"fact1": "Helium floats.", "fact2": "Gases float."}
    ],
}


@pytest.fixture(autouse=True)
def offline(workspace, monkeypatch):
    import datasets

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(workspace.root / "cache"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", workspace.root / "cache/datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def publish(repository, config, **splits):
    """`datasets` takes a folder of the repository's name before it asks the Hub."""
    Path(repository).mkdir(parents=True)
    for split, records in splits.items():
        Path(repository, f"{split}.jsonl").write_text("\n".join(map(json.dumps, records)))
    files = [{"split": split, "path": f"{split}.jsonl"} for split in splits]
    card = {"configs": [{"config_name": config or "default", "data_files": files}]}
    Path(repository, "README.md").write_text(f"---\n{json.dumps(card)}\n---\n")


def passages(name):
    return list(read_corpus([Path(name)], CorpusSettings(), NO_OPTIONS))


@pytest.mark.parametrize("name", RECORDS)
def test_a_named_exam_is_read_in_its_schema_on_the_hub(name):
    publish(CATALOGUE[name].repository, CATALOGUE[name].config, test=RECORDS[name])
    exam = qb.load_exam(name, "test")
    assert [[o.text for o in exam.right(q)] for q in exam.questions] == [["helium"]] * len(
        RECORDS[name]
    )
    assert (bool(exam.questions[0].context), bool(exam.gold)) == (
        name == "race",
        name == "qasc",
    )
    if name == "mmlu":
        assert list(exam.key) == ["art/1", "art/2", "law/1"]


def test_any_hub_dataset_is_an_exam_with_its_splits_and_flags(cli):
    rows = [{"Frage": f"Gas {n}?", "choices": GASES, "answer": "B"} for n in range(3)]
    publish("them/quiz", "easy", train=rows[:1], validation=rows[1:])
    words = ("--dataset", "hf:them/quiz:easy", "--columns", "stem=Frage", "--json")
    figures = json.loads(cli("run", "--system", "options-only", *words).stdout)
    assert (figures["questions"], figures["accuracy"], figures["train"]) == (
        2,
        1,
        "quiz-easy train",
    )
    assert "no test split" in cli("convert", "hf:them/quiz", "--split", "test", status=2).stderr
    assert "hf:owner/name" in cli("convert", "hf:../quiz", status=2).stderr
    assert "no copy is cached" in cli("convert", "hf:them/other", status=2).stderr


def test_any_hub_dataset_or_ir_datasets_id_is_a_corpus(workspace):
    import ir_datasets
    from ir_datasets.formats import TsvDocs
    from ir_datasets.util import LocalDownload

    queries = [{"id": 1, "title": "", "text": "Why?"}]
    publish(
        "them/books", None, corpus=[{"id": 7, "title": "Ice", "text": "It melts."}], queries=queries
    )
    assert passages("hf:them/books") == [("7", "It melts.", "Ice")]
    assert qb.build_index("hf:them/books").name == "books"
    Path("docs.tsv").write_text("d1\tSteam rises.\n")
    ir_datasets.registry.register(
        "ours/v1", ir_datasets.Dataset(TsvDocs(LocalDownload("docs.tsv")))
    )
    assert [p[:2] for p in passages("ours/v1")] == [("d1", "Steam rises.")]
    with pytest.raises(qb.QABenchError, match="no file or folder"):
        passages("ours/v2")


def test_an_ir_datasets_id_is_a_collection_with_the_training_split_beside_it():
    import ir_datasets
    from ir_datasets.formats import TrecQrels, TsvQueries
    from ir_datasets.util import LocalDownload

    Path("queries.tsv").write_text("dev\tWhy?\ntrain\tHow?\n")
    for split in ("dev", "train"):
        Path(split).write_text(f"{split} 0 d1 2\n")
        parts = TsvQueries(LocalDownload("queries.tsv")), TrecQrels(LocalDownload(split), {})
        ir_datasets.registry.register(f"judged/{split}", ir_datasets.Dataset(*parts))
    exam = qb.load_exam("judged/dev")
    assert (exam.title, list(exam.gold), exam.task) == ("judged dev", ["dev"], "retrieval")
    assert qb.load_exam("judged/dev", "validation") == exam
    assert list(qb.load_exam("judged/dev", "training").gold) == ["train"]


def test_with_no_network_it_says_what_to_fetch_and_a_path_still_wins(cli, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "0")
    message = cli("index", "textbooks", status=2).stderr
    assert "sparse-checkout" in message
    assert "cache/qa-bench/github/openstax/osbooks-physics/ff78c7a" in message
    assert not list(Path("cache").rglob("ff78*"))
    assert f"put it at {OPENBOOKQA.path}" in cli("index", "openbookqa", status=2).stderr
    Path("textbooks").write_text("Ice melts.")
    assert len(passages("textbooks")) == 1


def test_openbookqa_brings_its_facts_and_its_book(real_data):
    OPENBOOKQA.path.parent.mkdir(parents=True)
    shutil.copy(real_data / "sources" / OPENBOOKQA.path.name, OPENBOOKQA.path)
    figures = qb.evaluate(qb.retrieve("lucene", "openbookqa"))
    assert (figures["dataset"], figures["index"]) == ("openbookqa", "openbookqa")
    assert figures["retrieval"]["R@10"] == pytest.approx(0.698)
    assert qb.load_exam("openbookqa").key == qb.load_exam(real_data / "openbookqa").key


def test_the_textbooks_are_built_from_their_sources(cli, real_data, workspace, monkeypatch):
    with tarfile.open(real_data / "sources/github.tar") as archive:
        archive.extractall(filter="data")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{workspace.root.as_uri()}/github/.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")
    git = downloads._git

    def interrupted(folder, words):
        if words[0] == "checkout":
            raise KeyboardInterrupt

        return git(folder, words)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(downloads, "_git", interrupted)
        passages("textbooks")
    assert "CC BY-NC 3.0" in cli("index", "textbooks").stderr
    run = qb.run_system("lucene", real_data / "arc-easy", "test")
    assert qb.evaluate(run)["accuracy"] == pytest.approx(0.567, abs=0.01)


MODULE = """<?xml version="1.0" encoding="ISO-8859-1"?>
<document xmlns="http://cnx.rice.edu/cnxml" xmlns:m="http://www.w3.org/1998/Math/MathML">
<title>Énergie</title><metadata><title>Unseen</title></metadata>
<content><para>It is <term>work</term>, <m:math><m:mi>E</m:mi><m:mo>=</m:mo>
<m:msup><m:mi>c</m:mi><m:mn>2</m:mn></m:msup></m:math>.</para>
<section><title>Heat</title><figure><media alt="x"/><caption>A flame.</caption></figure>
<definition><term>joule</term><meaning>a unit</meaning></definition></section>
</content></document>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_cnxml_is_read_by_section(encoding):
    Path("index.cnxml").write_text(MODULE.replace("ISO-8859-1", encoding), encoding)
    assert [passage[1:] for passage in passages("index.cnxml")] == [
        ("Énergie\nIt is work, E = c^2.", "index.cnxml: Énergie"),
        ("Heat\nA flame.\njoule a unit", "index.cnxml: Heat"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODULE[:-20], "not valid XML"),
        ("<a>" * 3000 + "x" + "</a>" * 3000, "limit|depth"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "declares an entity"),
    ],
    ids=["cut", "deep", "entity"],
)
def test_bad_cnxml_is_refused(text, message):
    Path("index.cnxml").write_text(text, "utf-8")
    with pytest.raises(qb.QABenchError, match=message):
        passages("index.cnxml")


def test_a_download_is_checked_and_never_left_in_part(workspace, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    handler = partial(SimpleHTTPRequestHandler, directory=workspace.root)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/book.txt"
        download = Download(address, sha256(b"whole").hexdigest())
        with pytest.raises(qb.QABenchError, match=f"put it at {download.path}"):
            fetch_file(download)
        Path("book.txt").write_bytes(b"who")
        with pytest.raises(qb.QABenchError, match="SHA-256"):
            fetch_file(download)
        assert not download.path.exists()
        Path("book.txt").write_bytes(b"whole")
        fetch_file(download)
        server.shutdown()
    assert fetch_file(download).read_bytes() == b"whole"
