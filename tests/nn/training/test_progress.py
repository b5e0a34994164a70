"""The bar shows where somebody looks, and leaves the process as it was."""

import io
import subprocess
import sys

import pytest
from training_runs import train


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_shows_in_a_terminal_alone(monkeypatch):
    terminal, file = Terminal(), io.StringIO()
    for stream in (terminal, file, None):
        monkeypatch.setattr(sys, "stderr", stream)
        train(progress=True)
    assert "16/16" in terminal.getvalue()
    assert file.getvalue() == ""


def test_tqdm_disable_is_obeyed(monkeypatch):
    monkeypatch.setenv("TQDM_DISABLE", "1")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    train(progress=True)
    assert terminal.getvalue() == ""


@pytest.mark.parametrize("is_shown", [False, True])
def test_fit_leaves_no_thread_no_lock_and_the_warnings_as_they_were(is_shown):
    code = f"""
import io, multiprocessing, sys, threading, warnings, nn
sys.stderr = type("Terminal", (io.StringIO,), dict(isatty=lambda self: {is_shown}))()
model, shown = nn.Linear(1, 1), []
def fit():
    nn.fit(model, [[0]], [0], loss=nn.mse_loss, optimizer=nn.Adam(model.parameters()), epochs=1)
fit()
warnings.showwarning = lambda *args: shown.append(args)
for _ in range(3):
    warnings.warn("once")
    fit()
print(len(shown), threading.active_count(), multiprocessing.get_start_method(allow_none=True))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 1 None\n"
