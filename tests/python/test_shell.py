"""The interactive shell, driven through a pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import stat
import struct
import subprocess
import termios
import time

import pytest

PROMPT = "silt> "
COLUMNS = 60
ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[@-~]")
UP, LEFT = "\x1b[A", "\x1b[D"
CTRL_A, CTRL_C, CTRL_D, CTRL_U = "\x01", "\x03", "\x04", "\x15"


class Shell:
    def __init__(self, folder, **variables):
        self.terminal, side = pty.openpty()
        fcntl.ioctl(side, termios.TIOCSWINSZ, struct.pack("HHHH", 24, COLUMNS, 0, 0))
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "xterm"}
        self.process = subprocess.Popen(
            ["silt"],
            stdin=side,
            stdout=side,
            stderr=side,
            cwd=folder,
            env=environment | variables,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(side)
        self.unread = b""
        self.await_prompt()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def read_until(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.terminal], [], [], 60)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.terminal, 65536)
        before, found, self.unread = self.unread.partition(text.encode())
        return (before + found).decode()

    def await_prompt(self, prompt=PROMPT):
        text = self.read_until(prompt)
        # The editor takes over the terminal only after it has drawn the prompt.
        while termios.tcgetattr(self.terminal)[3] & termios.ICANON:
            time.sleep(0.01)
        return text

    def run_raw(self, keys):
        """What the shell prints in answer to the line, without the echo."""
        self.type(keys + "\r")
        self.read_until("\n")
        return self.await_prompt()

    def run(self, keys):
        return ESCAPE_SEQUENCE.sub("", self.run_raw(keys)).replace("\r", "")


@pytest.fixture
def shell(tmp_path):
    with Shell(tmp_path) as started:
        yield started


def test_a_statement_spans_lines_and_is_timed(shell):
    shell.type("SELECT 6 * 7 AS n, 'a;\r")
    shell.await_prompt("... ")
    answer = shell.run("b' AS s;")
    assert "│ 42 │ a;\\nb │" in answer
    assert re.search(r"1 row, \d+\.\d+ s", answer)
    assert "│ 42 │" in shell.run(UP)


def test_editing_and_chinese_text_in_any_locale(shell):
    answer = shell.run(f"'日语' AS 名;{LEFT * 8}本{CTRL_A}SELECT ")
    assert "│ 名     │" in answer
    assert "│ 日本语 │" in answer


def test_an_error_leaves_the_shell_running(shell):
    assert "error: " in shell.run("SELECT * FROM nope;")
    assert "there is no command '.nope'" in shell.run(".nope")
    assert "│ 2 │" in shell.run("SELECT 1 + 1 AS n;")


def test_the_prompt_shows_a_transaction(shell):
    shell.type("BEGIN;\r")
    shell.await_prompt("silt*> ")
    shell.type("FROM nope;\r")
    shell.await_prompt("silt!> ")
    assert "Rolled back" in shell.run("ROLLBACK;")


@pytest.mark.parametrize("keys", [CTRL_D, ".quit\r", "exit\r"])
def test_leaving(shell, keys):
    shell.type(keys)
    assert shell.process.wait(60) == 0


def test_sigterm_ends_it(shell):
    shell.process.send_signal(signal.SIGTERM)
    assert shell.process.wait(60) == 1


def test_ctrl_c_cancels_a_statement_that_shows_its_progress(shell):
    shell.run("CREATE TABLE t (x BIGINT);")
    shell.type("INSERT INTO t SELECT max(hash(range) % 7) FROM range(1e12::BIGINT);\r")
    shell.read_until("░")
    shell.type(CTRL_C)
    assert "interrupted" in shell.await_prompt()
    assert "│ 0 │" in shell.run("SELECT count(*) AS n FROM t;")


def test_ctrl_c_discards_what_was_typed(shell):
    shell.type("DROP TABLE\r")
    shell.await_prompt("... ")
    shell.type("half")
    shell.read_until("half")
    shell.type(CTRL_C)
    shell.await_prompt()
    assert "│ 1 │" in shell.run("SELECT 1 AS n;")


def test_ctrl_c_is_not_lost_between_two_reads_of_a_key(shell):
    for _ in range(50):
        shell.type("x" * 40)
        shell.read_until("x")
        shell.type(CTRL_C)
        shell.await_prompt()
    assert "│ 1 │" in shell.run("SELECT 1 AS n;")


def test_completion(shell):
    shell.run("CREATE TABLE orders AS SELECT 7 AS quantity, 8 AS quality;")
    assert "│        7 │" in shell.run("sel\tquant\tFRO\tord\t;")
    assert "│       8 │" in shell.run("SELECT o.qual\tFROM orders o;")
    shell.type("SELECT qua\t")
    assert re.search(r"quality +quantity", shell.read_until(PROMPT))
    assert "│ SEL\\t │" in shell.run(f"{CTRL_U}SELECT 'SEL\t' AS s;")


def test_wide_results_fit_the_terminal(shell):
    answer = shell.run("SELECT range, repeat('宽', 80) AS s FROM range(2);")
    grid = [line for line in answer.splitlines() if line[0] in "┌│├└"]
    assert {len(line) + line.count("宽") for line in grid} == {COLUMNS}
    assert "…" in answer

    answer = shell.run("SELECT repeat('x', 200) AS a, 5 AS b;")
    assert answer.count("x") == 200
    assert "b │ 5" in answer
    assert max(len(line) for line in answer.splitlines()) <= COLUMNS


def test_long_results_say_what_is_left_out(shell):
    assert "100 of 150 rows shown" in shell.run("SELECT * FROM range(150);")
    shell.run(".rows all")
    assert "│ 149 │" in shell.run("SELECT * FROM range(150);")


@pytest.mark.parametrize("format_name", ["table", "csv", "json"])
def test_data_cannot_control_the_terminal(shell, format_name):
    shell.run(f".format {format_name}")
    answer = shell.run_raw("SELECT chr(27) || ']0;x' || chr(155) AS s;")
    assert "\\u001b]0;x\\u009b" in answer


def test_colour_can_be_turned_off(shell, tmp_path):
    assert "\x1b[1m" in shell.run_raw("SELECT 1;")
    with Shell(tmp_path, NO_COLOR="1") as plain:
        assert not re.search(r"\x1b\[\d+m", plain.run_raw("SELECT 1;"))


def test_help_and_ls(shell):
    assert ".ls PATH" in shell.run(".help")
    shell.run("CREATE TABLE t (x INT);")
    assert "_delta_log/0000" in shell.run(".ls t")


def test_history_is_private_free_of_secrets_and_kept(shell, tmp_path):
    shell.run("SELECT 41 + 1 AS n;")
    shell.run("SELECT 'password=hunter2';")
    shell.run("SELECT 's3://id:hunter2@bucket/t';")
    history = tmp_path / ".silt_history"
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    assert "hunter2" not in history.read_text()
    with Shell(tmp_path) as later:
        assert "│ 42 │" in later.run(UP)
