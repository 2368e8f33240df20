"""Ends what pytest-timeout cannot.

Its alarm raises once, in the main thread. A test that then waits for a child process or a thread,
as leaving `with Popen(...)` does, would hang for ever, and so would its fixtures.
"""

import contextlib
import faulthandler
import os
import signal
import sys
import threading
from pathlib import Path

import pytest

LONGEST_GRACE_SECONDS = 30


def descendants(process):
    found = []
    for children in Path(f"/proc/{process}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def kill_descendants():
    for process in descendants(os.getpid()):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)


def watch(limit_seconds):
    """Unless the result is set in time, kills the child processes, and later this one."""
    ended = threading.Event()
    grace = min(limit_seconds, LONGEST_GRACE_SECONDS)

    def enforce():
        if ended.wait(limit_seconds + grace):
            return
        kill_descendants()
        if not ended.wait(grace):
            faulthandler.dump_traceback(sys.__stderr__)
            kill_descendants()
            os._exit(1)

    threading.Thread(target=enforce, daemon=True).start()
    return ended


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    marker = item.get_closest_marker("timeout")
    limit = marker.args[0] if marker else item.config.getoption("timeout")
    limit = float(item.config.getini("timeout") if limit is None else limit)
    ended = watch(limit) if limit else threading.Event()
    try:
        return (yield)
    finally:
        ended.set()


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, which its children would inherit.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure():
    watch(LONGEST_GRACE_SECONDS)  # Python waits for the threads that a test has left.
