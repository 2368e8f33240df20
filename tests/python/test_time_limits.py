"""The suite itself: no test can hang it, and it can be started in the background."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest


def run_pytest(folder, body, **options):
    (folder / "test_it.py").write_text(f"import subprocess, sys, time\ndef test_it():\n{body}\n")
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "time_limits", *options.pop("arguments")],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
        timeout=120,
        **options,
    )


@pytest.mark.parametrize(
    "body",
    [
        "  with subprocess.Popen(['sleep', '1000']): time.sleep(1000)",
        "  try: time.sleep(1000)\n  finally: time.sleep(1000)",
    ],
    ids=["child", "itself"],
)
def test_a_test_that_still_waits_after_its_alarm_fails(tmp_path, body):
    assert run_pytest(tmp_path, body, arguments=["--timeout=0.5"]).returncode == 1


def test_children_get_ctrl_c_although_the_suite_was_started_without(tmp_path):
    done = run_pytest(
        tmp_path,
        "  assert subprocess.run(['sh', '-c', 'kill -INT $$']).returncode == -2",
        arguments=["--timeout=60"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    )
    assert done.returncode == 0, done.stdout
