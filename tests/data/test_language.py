"""Language codes, and the warning about scripts."""

import pytest

from qa_bench.errors import QABenchError
from qa_bench.language import check_language, warn_of_script
from qa_bench.runs.indexes import IndexRequest, build_index


@pytest.mark.parametrize(("typed", "code"), [("ZH", "zh"), ("zh-CN", "zh"), ("el_GR", "el")])
def test_a_code_s_case_and_region_do_not_matter(typed, code):
    assert check_language(typed) == code


@pytest.mark.parametrize(
    ("code", "message"),
    [("th", "cannot segment Thai"), ("el", "has no analyzer"), ("chinese", "such as en or zh")],
)
def test_a_language_that_lucene_cannot_index_is_refused(code, message, workspace):
    with pytest.raises(QABenchError, match=message):
        build_index(workspace, IndexRequest(language=code))


def test_the_warning_suggests_only_a_language_that_works():
    assert "--language zh" in warn_of_script(["磁铁能吸引铁"], "en", "the exam")
    assert "No --language" in warn_of_script(["แม่เหล็กดูดเหล็ก"], "en", "the exam")
    assert warn_of_script(["Magnets attract iron"], "en", "the exam") is None
