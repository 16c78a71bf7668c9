"""Runs commands as real processes that die at a chosen point. Each is a fork, which starts fast.

A line of JSON on standard input is an order. The reply is the exit status, the output, and how
many times the command touched its workspace.
"""

import json
import os
import re
import resource
import sys
from importlib import import_module
from tempfile import TemporaryFile

from qa_bench.cli.app import app

TOUCHES = {"open", "os.rename", "os.mkdir", "os.remove", "os.rmdir", "fcntl.flock"}


def carry_out(order, steps):
    os.chdir(order["cwd"])
    count = 0

    def hook(event, arguments):
        nonlocal count
        if event not in TOUCHES:
            return
        path = str(arguments[0])
        ours = not path.startswith("/") or path.startswith(order["cwd"])
        if ours and re.search(order.get("where", ""), f"{event} {path}"):
            count += 1
            os.write(steps, b".")
            if count == order.get("step"):
                os.kill(os.getpid(), order["signal"])

    if "room" in order:
        resource.setrlimit(resource.RLIMIT_FSIZE, (order["room"], order["room"]))
    sys.addaudithook(hook)
    app(order["words"])


def serve(order):
    output, written = os.pipe()
    with TemporaryFile() as steps:
        if not (child := os.fork()):
            os.dup2(written, 1)
            os.dup2(written, 2)
            status = 99
            try:
                carry_out(order, steps.fileno())
            except SystemExit as end:
                status = end.code or 0
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                sys.stdout.flush()
                os._exit(status)
        os.close(written)
        with open(output) as stream:  # noqa: PTH123
            text = stream.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return {"status": status, "output": text, "steps": steps.tell()}


if __name__ == "__main__":
    for module in ("experiment.outputs", "experiment.preview", "cli.printing", "systems.controls"):
        import_module(f"qa_bench.{module}")
    for library in ("tqdm", "ir_measures", "scipy.stats"):
        import_module(library)
    for line in sys.stdin:
        print(json.dumps(serve(json.loads(line))), flush=True)
