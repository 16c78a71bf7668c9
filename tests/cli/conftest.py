import re
import shutil
from pathlib import Path

import pytest

import qa_bench as qb

RANKINGS = Path(__file__).parents[1] / "fixtures" / "rankings"
FILES = {
    "answers.csv": "id,answer\nq0,B\nq1,A\nq2,A\nq3,D\n",
    "two.csv": "id,prediction,other\nq0,B,A\nq1,A,A\nq2,A,B\nq3,C,C\n",
    "key.csv": "id,answer\nq0,B\nq1,C\nq2,B\nq3,B\n",
    "notes/metals.txt": "Mercury is a liquid metal. Zinc is a solid metal. Bees gather nectar.\n",
    "study.toml": '[exams.exam]\ndataset = "exam.jsonl"\n[[systems]]\nsystem = "longest"\n',
    # Its key reads four ways: as text or as a position, from 0 or from 1, and in another column.
    "odd.csv": "question,A,B,C,answer,Lösung\nOne less than three?,2,3,1,2,C\nÉ?,x,1,2,1,A\n",
    "train.csv": "question,A,B,answer\nWhat do bees make?,honey,tin,A\nA metal?,sap,zinc,B\n",
}


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    shutil.copytree(RANKINGS, folder, dirs_exist_ok=True)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    exam = folder / "exam.jsonl"
    exam.write_text(re.sub("}$", ', "subject": "all"}', exam.read_text(), flags=re.MULTILINE))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        qb.index("corpus.tsv")
        qb.index("notes", workspace="elsewhere")
        for system in ("first", "longest", "lucene"):
            qb.run(system, "exam.jsonl", name=system)
    return folder


@pytest.fixture
def study(prepared, workspace):
    """A workspace with a small exam, its corpus and judgements, an index and three runs."""
    shutil.copytree(prepared, workspace.root, dirs_exist_ok=True)
    return workspace.root
