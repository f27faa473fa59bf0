"""What a terminal and a log show of progress."""

import io

import pytest
from rich.console import Console

from gwdask.cluster import progress


def shown(monkeypatch, terminal):
    console = Console(file=io.StringIO(), force_terminal=terminal, force_interactive=terminal)
    monkeypatch.setattr(progress, "_console", console)
    monkeypatch.setattr(progress, "_LOG_INTERVAL", 0)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress_bar("filter", 4, 1) as advance:
        for _ in range(3):
            advance(1)
    return console.file.getvalue()


def test_a_log_gets_plain_lines_with_the_time_left(monkeypatch):
    lines = shown(monkeypatch, terminal=False).splitlines()
    assert lines[0].startswith("filter        3 of 4 tasks, 0:00:")
    assert lines[1:] == ["filter        3 tasks in 0:00:00, and 1 from before"]


def test_a_terminal_gets_a_bar_that_gives_way_to_one_line(monkeypatch):
    text = shown(monkeypatch, terminal=True)
    assert "4/4" in text
    assert "3 of 4" not in text


def test_a_stage_that_fails_is_not_reported_as_done(capsys):
    with pytest.raises(KeyboardInterrupt), progress.joining_rounds():
        with progress.progress_bar("slides", 1, 1):
            pass
        with progress.progress_bar("slides", 1):
            raise KeyboardInterrupt
    assert capsys.readouterr().err == ""
