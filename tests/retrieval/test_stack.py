"""Starting Java must leave Python the stack that it counts on."""

import subprocess
import sys

SCRIPT = """
import json
from qa_bench.retrieval.lucene.jvm import java
java("java.lang.String")
try:
    json.loads("[" * 10**5)
except RecursionError:
    print("refused")
"""


def test_deep_nesting_is_still_an_error_and_no_crash():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "refused\n")
