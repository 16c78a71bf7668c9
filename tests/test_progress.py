import logging

import pytest

from qa_bench import progress

QUICKER = "Work: 12%, 00:44 left. Quicker: less."


@pytest.mark.parametrize(
    ("seconds", "said"),
    [(0.04, []), (0.1, ["Work: 52%, 00:04 left."]), (0.5, [QUICKER, "Work: 73%, 00:13 left."])],
)
def test_a_step_of_over_five_seconds_says_what_is_left(monkeypatch, caplog, seconds, said):
    caplog.set_level(logging.INFO, "qa_bench")
    with progress.progress("Work", 100, "things", "less") as advance:
        for step in range(100):
            monkeypatch.setattr(progress, "monotonic", lambda now=500 + step * seconds: now)
            advance(1)
    assert caplog.messages == said
