"""Exams and corpora in tar and zip archives, and files of kinds that are not read."""

import io
import tarfile
import tempfile
import zipfile

import pytest

from qa_bench.corpus.reading import read_corpus
from qa_bench.corpus.source import CorpusSettings
from qa_bench.errors import QABenchError
from qa_bench.exams.datasets import load_exam, load_training
from qa_bench.files.options import NO_OPTIONS

KINDS = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"]


def exam(stem, key="B"):
    return f"id,question,A,B,answer\nq1,{stem},iron,helium,{key}\n"


def corpus(path):
    return list(read_corpus([path], CorpusSettings(), NO_OPTIONS))


@pytest.fixture
def pack(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def save(name, files):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if path.suffix in (".zip", ".eval", ".odt"):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for member, text in files.items():
                    archive.writestr(member, text)
            return path
        with tarfile.open(path, "w:" + name.rpartition(".tar")[2][1:]) as archive:
            for member, text in files.items():
                entry = tarfile.TarInfo(member)
                if isinstance(text, str):
                    entry.size = len(text)
                    archive.addfile(entry, io.BytesIO(text.encode()))
                else:
                    entry.type, entry.linkname = tarfile.SYMTYPE, str(text)
                    archive.addfile(entry)
        return path

    return save


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_is_the_file_or_folder_that_it_holds(kind, pack):
    lone = load_exam(pack(f"quiz.{kind}", {"dev.csv": exam("Gas?"), "__MACOSX/._dev.csv": "x"}))
    assert (lone.title, lone.key) == ("quiz dev", {"q1": {"B"}})
    files = {f"./Science/{split}.csv": exam(split) for split in ("train", "dev")}
    path = pack(f"all.{kind}", files | {"./Science/README.md": "About."})
    assert (load_exam(path).title, load_exam(path).questions[0].stem) == ("science dev", "dev")
    assert load_training(path).questions[0].stem == "train"
    path = pack(f"c.{kind}", {"c/a.txt": "Ice floats.", "c/more/b.tsv": "p1\tTin melts."})
    assert [p[1:] for p in corpus(path)] == [
        ("Ice floats.", "a.txt, line 1"),
        ("Tin melts.", "more/b.tsv, line 1"),
    ]


def test_a_path_leads_into_an_archive(pack):
    path = pack("arc.zip", {f"v1/{name}/{name}-dev.csv": exam(name) for name in ("easy", "hard")})
    with pytest.raises(QABenchError, match=r"arc.zip/v1 holds several exams.*easy, hard"):
        load_exam(path)
    assert load_exam(path / "hard").questions[0].stem == "hard"
    with pytest.raises(QABenchError, match="There is no medium in"):
        load_exam(path / "medium")


def test_a_folder_may_hold_an_archive_for_each_split(pack):
    for split in ("train", "dev"):
        path = pack(f"quiz/{split}.csv.tar.gz", {f"{split}.csv": exam(split)})
    assert load_training(path.parent).questions[0].stem == "train"


def test_gold_evidence_is_found_in_an_archive(pack):
    path = pack("quiz.zip", {"dev.csv": exam("Gas?"), "dev.qrels": "q1 0 p7 1\n"})
    assert [gold.doc for gold in load_exam(path).gold["q1"]] == ["p7"]


def test_a_message_names_the_archive(pack):
    path = pack("quiz.zip", {"dev.csv": exam("Gas?", "E")})
    with pytest.raises(QABenchError) as error:
        load_exam(path)
    assert str(error.value).startswith(f"{path}/dev.csv, line 2")


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize("name", ["../" * 4 + "out.txt", "a\\..\\..\\out.txt", "{}/out.txt"])
def test_nothing_is_unpacked_outside_our_folder(kind, name, pack, tmp_path):
    with pytest.raises(QABenchError, match="outside the archive's own folder"):
        corpus(pack(f"c.{kind}", {"a.txt": "Ice.", name.format(tmp_path): "Tin."}))
    assert not list(tmp_path.rglob("*.txt"))


def test_links_and_inner_archives_are_not_followed(pack, write, caplog):
    inner = pack("inner.zip", {"b.txt": "Tin."}).read_bytes()
    assert len(corpus(pack("c.zip", {"a.txt": "Ice.", "inner.zip": inner}))) == 1
    assert len(corpus(pack("c.tar", {"a.txt": "Ice.", "b.txt": write("Tin.", "own.txt")}))) == 1
    assert "not within another" in caplog.text
    assert "1 link(s)" in caplog.text


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_limits_and_damage_are_named(kind, pack, monkeypatch):
    monkeypatch.setattr("qa_bench.files.text.FREE_EXPANSION", 10**6)
    monkeypatch.setattr("qa_bench.files.archives.MAX_MEMBERS", 2)
    for message, files in {
        "100 times its size": {"a.txt": "a" * 2 * 10**6},
        "over 2 files": dict.fromkeys("abc", "x"),
        "over 32 deep": {"a/" * 40 + "a.txt": "x"},
    }.items():
        with pytest.raises(QABenchError, match=message):
            corpus(pack(f"c.{kind}", files))
    path = pack(f"cut.{kind}", {"dev.csv": exam("Gas?")})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(QABenchError, match="damaged"):
        load_exam(path)


@pytest.mark.parametrize("read", [load_exam, corpus])
@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("log.eval", {"_journal/start.json": "{}"}, "an Inspect log"),
        ("quiz.odt", {"META-INF/manifest.xml": ""}, "an OpenDocument file"),
        ("quiz.txt", b"{\\rtf1 Gas?}", r"a Rich Text \(RTF\) file"),
        ("quiz.csv", b"\x89PNG\r\n\x1a\n\0", "a picture"),
        ("quiz.7z", b"7z\xbc\xaf\x27\x1c\0", "a 7-Zip archive"),
    ],
)
def test_a_file_that_is_not_read_is_named_for_what_it_is(read, name, content, kind, pack, write):
    with pytest.raises(QABenchError, match=f"{name} is {kind}"):
        read(pack(name, content) if isinstance(content, dict) else write(content, name))
