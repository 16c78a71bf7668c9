import logging

import pytest

from qa_bench import progress


@pytest.mark.parametrize(
    ("seconds", "said"),
    [(0.5, []), (1, ["Work: 12%, 01:28 left. Quicker: less.", "Work: 73%, 00:27 left."])],
)
def test_a_step_of_over_a_minute_says_what_is_left(monkeypatch, caplog, seconds, said):
    caplog.set_level(logging.INFO, "qa_bench")
    with progress.progress("Work", 100, "things", "less") as advance:
        for step in range(100):
            monkeypatch.setattr(progress, "monotonic", lambda now=500 + step * seconds: now)
            advance(1)
    assert caplog.messages == said
