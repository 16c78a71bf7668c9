import pytest
from gensim.models.fasttext import FastText, save_facebook_model

from qa_bench.errors import QABenchError
from qa_bench.files.cache import Cache
from qa_bench.systems.word_vectors import read_vectors


def test_a_fasttext_model_is_named_and_its_vec_file_is_read(tmp_path):
    model = FastText([["ice", "floats"]], vector_size=4, min_count=1, bucket=10, epochs=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    model.wv.save_word2vec_format(str(tmp_path / "model.vec"))
    with pytest.raises(QABenchError, match=r"is a fastText model.*\.vec"):
        read_vectors(tmp_path / "model.bin", Cache(tmp_path / "cache"))
    vectors = read_vectors(tmp_path / "model.vec", Cache(tmp_path / "cache"))
    assert vectors.matrix[vectors.rows["ice"]] == pytest.approx(model.wv["ice"])


@pytest.mark.parametrize(("name", "content"), [("v.bin", b"\0\1\2"), ("v.txt.gz", b"ice 1 2")])
def test_other_files_are_refused(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(QABenchError, match="not a word2vec or GloVe file"):
        read_vectors(tmp_path / name, Cache(tmp_path / "cache"))
