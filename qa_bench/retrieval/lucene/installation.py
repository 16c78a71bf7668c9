"""Where Pyserini keeps Lucene. Looking starts no Java."""

from importlib.util import find_spec
from pathlib import Path

from qa_bench.errors import QABenchError


def anserini_jar() -> Path:
    spec = find_spec("pyserini")
    folder = Path(spec.origin if spec and spec.origin else "").parent / "resources" / "jars"
    jars = sorted(folder.glob("anserini-*-fatjar.jar"))
    if not jars:
        raise QABenchError("Pyserini's jar is missing. Run: pip install --force-reinstall pyserini")
    return jars[-1]
