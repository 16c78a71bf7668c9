"""An OpenAI-compatible server on this machine, whose replies a test chooses."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread

DROP, HANG = "drop the connection", "never answer"


class Handler(BaseHTTPRequestHandler):
    """Plays the server's script, one entry a request, and then repeats the last entry.

    An entry is a status and a body, or a function from the request to those.
    """

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append((self.headers["Authorization"], body))
            script = self.server.script
            entry = script.pop(0) if len(script) > 1 else script[0]
        entry = entry(body) if callable(entry) else entry
        if entry == HANG:
            self.server.over.wait()
        if entry in (DROP, HANG):
            return
        status, content = entry
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Location", "/moved")
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.over, server.lock = [], Event(), Lock()
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def says(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 50}
    return 200, {"choices": [choice], "usage": usage, "model": "served-1"}


def options_in(request):
    """The last question's options, by letter."""
    asked = request["messages"][-1]["content"].rpartition("Question:")[2]
    return dict(re.findall(r"^([A-Z])\. (.*)", asked, re.MULTILINE))


def believes_passages(request):
    """Chooses the option that the text before the question names, or else the first."""
    before = request["messages"][-1]["content"].rpartition("Question:")[0]
    return says(next((k for k, text in options_in(request).items() if text in before), "A"))


TOWNS = [(f"{a}{b}wick", f"{b.upper()}{a.lower()}mere") for a in "BCD" for b in "aeio"]
RAG = {town: f"The river {river} runs through {town} to the sea." for town, river in TOWNS}


def rag(request):
    """A small service: it retrieves by shared words, and reads the answer off the best passage."""
    asked = set(re.findall(r"\w+", request["question"]))
    texts = ["No river is known here.", *RAG.values()]
    best = max(texts, key=lambda text: len(asked & set(text.split())))
    return 200, {"result": {"text": best.split()[2]}, "sources": [{"text": best}]}
