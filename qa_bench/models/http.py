"""Posting JSON to a user's server: its secrets, concurrency and retries. It knows nothing of chat.

A setting names a secret as `${VARIABLE}`, which is filled in only when a request is sent. One
that is written out is moved to the environment as the setting is read, so nothing can store it.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from hashlib import scrypt
from threading import Condition, Event
from time import monotonic
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from qa_bench.errors import QABenchError
from qa_bench.settings import Settings

GO_ON = "The replies so far are kept, and the same command sends only the rest."
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED = 2.0, 60, 300
"""In seconds. Waits double, so the default six outlast a rate limit's minute."""
_PLACEHOLDER, _SHORT = 4, 7
"""In characters: a value that keeps nothing secret, and one that turns up inside other words."""
_LARGEST = 64 * 2**20
_CALM = 20
"""After this many good responses, a server that was overloaded gets one more request at once."""

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SECRET_NAME = re.compile(
    r"(?:key|token|auth|^sig|signature|^code)$|secret|passw|authoriz|credential|cookie", re.I
)
_SECRET_WORD = re.compile(r"^sk[-_].{4}|^(?=.{10}).*(?:key|token|secret|passw)", re.I)
_T = TypeVar("_T")
_R = TypeVar("_R")


def hide_secrets(value: Any, named: bool = False) -> Any:
    """A JSON value, less each string that is `named` as a secret and each word that looks so."""
    if isinstance(value, dict):
        return {k: hide_secrets(v, named or bool(_SECRET_NAME.search(k))) for k, v in value.items()}
    if isinstance(value, list):
        return [hide_secrets(item, named) for item in value]
    if not isinstance(value, str):
        return value
    if named and value and not _VARIABLE.search(value):
        return re.sub(r"(?s)^(Bearer |Basic )?(.+)", lambda m: (m[1] or "") + _moved(m[2]), value)
    # In prose, such as a system prompt, only a word with a digit can be one.
    words = r"(?<![\w.~%+-])(?=[\w.~%+-]*\d)" * (" " in value) + r"[\w.~%+-]+"
    return re.sub(rf"\$\{{\w+\}}|{words}", lambda word: _hidden_word(word[0]), value)


def _hidden_word(word: str) -> str:
    return word if word[0] == "$" or _is_plain(word) else _moved(word)


def _is_plain(word: str) -> bool:
    """A long run of letters and digits that is no plain word may be a token."""
    runs = re.findall(r"[A-Za-z0-9]{8,}", word)
    plain = all(len(run) < 16 and run.isalpha() and run[1:].islower() for run in runs)
    return plain and not _SECRET_WORD.search(word)


def _may_be_a_token(value: str) -> bool:
    coded = re.search(r"\d", value) and not value.startswith(("http://", "https://"))
    return len(value) > _SHORT and bool(coded or not _is_plain(value))


def _moved(secret: str) -> str:
    """The name follows from the secret, so that runs stay apart, but is costly to guess from."""
    name = f"QA_BENCH_SECRET_{_fingerprint(secret)}"
    os.environ[name] = secret  # workers inherit it
    return f"${{{name}}}"


@cache
def _fingerprint(secret: str) -> str:
    return scrypt(secret.encode(), salt=b"qa-bench", n=2**14, r=8, p=1, dklen=3).hex().upper()


# These two raise our own error, since the message for a ValueError would show the value.
def _address(address: str) -> str:
    try:
        parts = urlsplit(address)
        filled = urlsplit(_VARIABLE.sub(lambda name: "1" if name.start() else "http://a", address))
        whole = filled.scheme in ("http", "https") and filled.hostname and filled.port != 0
    except ValueError:
        whole = False
    if address and not (whole and address.isprintable() and not re.search("[ #]", address)):
        raise QABenchError("Write a whole address and port, as in http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc:
        raise QABenchError("An address takes no password. Put the key in an environment variable.")
    query = (field.partition("=") for field in parts.query.split("&"))
    hidden = (k + e + hide_secrets({k: v})[k] if e else hide_secrets(k) for k, e, v in query)
    return parts._replace(path=hide_secrets(parts.path), query="&".join(hidden)).geturl()


def _fields(given: Any) -> Any:
    try:
        fields = json.loads(given if isinstance(given, str) else json.dumps(given))
        json.dumps(fields, allow_nan=False)
    except (ValueError, TypeError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise QABenchError('Write a request\'s fields as JSON, such as {"key": 1}.')
    return hide_secrets(fields)


Address = Annotated[str, AfterValidator(_address)]
Fields = Annotated[dict[str, JsonValue], BeforeValidator(_fields)]


class HttpSettings(Settings):
    concurrency: Annotated[int, Settings.NEUTRAL] = Field(4, ge=1, le=256)
    """How many requests may be open at once. A server that is overloaded gets fewer."""
    retries: Annotated[int, Settings.NEUTRAL] = Field(6, ge=0, le=100)
    """How often to try again after a rate limit, a server error, a timeout or a dropped link."""
    timeout: Annotated[float, Settings.NEUTRAL] = Field(120, gt=0, le=86_400)
    """The seconds to wait for each reply."""


class Response(NamedTuple):
    status: int
    body: str
    """With no secret that the server echoed."""
    seconds: float
    """The latency of the last try."""
    counts: Counter[str]
    """Of retries and rate limits."""


class Client:
    """`answer` gives what is judged of a good response, which hiding a secret must not change.

    `meaning` gives the status that a response stands for, where a server's own misleads.
    """

    def __init__(
        self,
        address: str,
        settings: HttpSettings,
        headers: Mapping[str, str],
        answer: Callable[[str], object],
        meaning: Callable[[int, str], int] = lambda status, body: status,
    ) -> None:
        import requests

        self.address, self._settings = address, settings
        self._answer, self._meaning = answer, meaning
        self._values: dict[str, str] = {}
        """Each spelling of a variable's value, and the variable. No error shows one."""
        self._secrets: set[str] = set()
        """Those that a good reply must not show either, as it may a collection's name."""
        self.url: str = self.reveal(address)
        self._session = requests.Session()
        self._session.headers.update(self.reveal(dict(headers)))
        if not all(str(value).isascii() for value in self._session.headers.values()):
            raise QABenchError(f"A key for {address} holds a character that no key has.")
        self._session.auth = lambda request: request  # or ~/.netrc would replace our headers
        self._session.mount("http://", requests.adapters.HTTPAdapter(1, settings.concurrency))
        self._session.mount("https://", self._session.adapters["http://"])
        self._turn, self._stop = Condition(), Event()
        self._open, self._allowed, self._reached = 0, float(settings.concurrency), False

    def reveal(self, value: Any) -> Any:
        """A setting's JSON value with its variables filled in. Never give it an exam's text."""

        def secret(name: re.Match[str]) -> str:
            text = os.environ.get(name[1], "").strip()
            if not text or not text.isprintable():
                raise QABenchError(f"Put the secret in the environment variable {name[1]}.")
            escaped = json.dumps(text)[1:-1]
            spellings = {text, unquote(text), quote(text), escaped, text.replace("/", "\\/")}
            self._values |= dict.fromkeys(spellings, name[1])
            field = re.findall(r'([\w-]+)(?:": "|=)', name.string[: name.start()])[-1:]
            if any(map(_SECRET_NAME.search, [name[1], *field])) or _may_be_a_token(text):
                self._secrets |= spellings
            return escaped

        return json.loads(_VARIABLE.sub(secret, json.dumps(value)))

    def each(self, ask: Callable[[_T], _R], items: Sequence[_T]) -> Iterator[_R]:
        """In order. After a failure nothing more is sent, but what is under way is finished."""
        failures: list[Exception] = []

        def one(item: _T) -> _R:
            try:
                if not self._stop.is_set():
                    return ask(item)
            except Exception as error:
                failures.append(error)
                self._stop.set()
            raise failures[0] if failures else InterruptedError

        self._stop.clear()
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            try:
                yield from pool.map(one, items)
            finally:
                self._stop.set()

    def post(self, body: object) -> Response:
        """The first response that trying again cannot better, or else the last."""
        counts: Counter[str] = Counter()
        for tries in range(self._settings.retries + 1):
            with self._in_turn():
                start = monotonic()
                status, text, asked = self._send(body)
                seconds, passing = monotonic() - start, status in (0, 408, 409, 429) or status > 499
                self._pace(status, passing)
            counts["rate limits"] += status == 429
            if not passing or tries == self._settings.retries or (asked or 0) > _LONGEST_ASKED:
                break
            # An address that has never answered is more likely mistyped than busy.
            wait = min(_FIRST_WAIT * 2**tries, _LONGEST_WAIT) / (1 if self._reached else 8)
            # The server knows best, unless its advice has already failed.
            if asked is not None:
                wait = max(asked, wait) if tries else asked
            if self._stop.wait(wait):
                break
            counts["retries"] += 1
        if not status:
            raise QABenchError(f"{self.address} {text} {GO_ON}")
        return Response(status, self._scrubbed(text, status), seconds, +counts)

    def _send(self, body: Any) -> tuple[int, str, float | None]:
        """The status, the body and the wait that is asked for; or 0, and why none came."""
        from urllib3.exceptions import HTTPError

        timeout, content = self._settings.timeout, bytearray()
        deadline = monotonic() + timeout
        try:
            # Questions go to the address that the user gave, and nowhere else.
            with self._session.post(
                self.url, json=body, timeout=timeout, stream=True, allow_redirects=False
            ) as response:
                # The library's timeout is for each read, which a server that trickles never trips.
                while piece := response.raw.read1(2**16, decode_content=True):
                    content += piece
                    if len(content) > _LARGEST:
                        raise QABenchError(f"{self.address} sent over {_LARGEST >> 20} MB.")
                    if monotonic() > deadline:
                        raise TimeoutError
        except (OSError, HTTPError, UnicodeError) as error:  # their words may show a secret
            if monotonic() < deadline:
                cause = type(error).__name__
                return 0, f"cannot be reached ({cause}). Check the address and the server.", None
            late = f"did not answer within {timeout:g} s, which it may still charge for."
            return 0, f"{late} Raise `timeout`.", None
        text = content.decode(errors="replace")
        return self._meaning(response.status_code, text), text, _asked_wait(response.headers, text)

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        with self._turn:
            self._turn.wait_for(lambda: self._open < int(self._allowed))
            self._open += 1
        try:
            yield
        finally:
            with self._turn:
                self._open -= 1
                self._turn.notify_all()

    def _pace(self, status: int, failed: bool) -> None:
        """Requests that each fit alone can fail together, as they do in llama.cpp's one cache."""
        with self._turn:
            self._reached |= status > 0
            allowed = self._allowed / 2 if failed else self._allowed + 1 / _CALM
            self._allowed = min(max(allowed, 1), self._settings.concurrency)

    def _scrubbed(self, body: str, status: int) -> str:
        """No secret is stored and no answer is changed, so an answer that holds one is refused."""
        good = 200 <= status < 300
        for secret in sorted(self._secrets if good else self._values, key=len, reverse=True):
            if len(secret) <= _PLACEHOLDER or secret not in body:
                continue
            word = rf"(?:(?<![\w.])|(?<=\\[nrt])){re.escape(secret)}(?!\w)"
            pattern = word if good and len(secret) <= _SHORT else re.escape(secret)
            hidden = re.sub(pattern, "[key]", body)
            if good and self._answer(hidden) != self._answer(body):
                raise QABenchError(
                    f"An answer from {self.address} holds the secret in {self._values[secret]}, so "
                    "it can be neither stored nor judged. Use a secret that no answer has or, if "
                    f"this is no secret, write it out in the setting. {GO_ON}"
                )
            body = hidden
        return body


def excerpt(said: str) -> str:
    """As much of a server's words as an error quotes."""
    return " ".join(said.split())[:300]


def _asked_wait(headers: Mapping[str, str], body: str) -> float | None:
    """In seconds. Google's servers say it only in the body."""
    said = re.search(r'retryDelay\\?": ?\\?"([\d.]+)s', body)
    hints = headers.get("Retry-After-Ms"), headers.get("Retry-After"), said and said[1]
    for hint, unit in zip(hints, (0.001, 1, 1), strict=True):
        if hint and re.fullmatch(r"\d+(?:\.\d+)?", hint):
            return float(hint) * unit
    return None
