"""Runs the formatters and linters: `./dev lint [--fix] [FILE...]`."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENV = Path(os.environ["SILT_ENV"])
PASSED = Path(os.environ["SILT_CACHE"]) / "clang-tidy-passed"
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
INCLUDE_FOLDERS = ["include", "src", "tests/cpp"]
# Bottom to top: a folder of src/ includes only itself and those before it.
LAYERS = ["base", "storage", "protocol", "log", "data", "txn", "catalog", "table"]
LAYERS += ["engine", "sql", "exec", "load", "statements", "session", "display", "cli", "python"]
PRECOMPILED = {
    "common": "algorithm chrono functional map mutex variant arrow/array.h arrow/record_batch.h",
    "duckdb": "duckdb.hpp arrow/record_batch.h",
}
PRECOMPILING = threading.Lock()
CLANG_FLAGS = [
    "--target=x86_64-conda-linux-gnu",
    f"--gcc-toolchain={ENV}",
    f"--sysroot={ENV}/x86_64-conda-linux-gnu/sysroot",
    f"-resource-dir={next((ENV / 'lib/clang').iterdir())}",
    "-Wno-unknown-warning-option",
    "-Wno-unused-command-line-argument",
    # A precompiled header needs these to be the same for all files.
    *("-std=gnu++20", "-DNDEBUG", "-O0", "-fPIC", "-fvisibility-inlines-hidden"),
]


def run(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


@cache
def included_headers(path: Path) -> frozenset[Path]:
    found = set()
    for name in INCLUDE.findall(path.read_text()):
        for header in (ROOT / folder / name for folder in INCLUDE_FOLDERS):
            if header.exists():
                found |= {header, *included_headers(header)}
    return frozenset(found)


@cache
def precompile(name: str) -> Path:
    """Parsing the libraries' headers anew for each file would take half of the time."""
    text = "".join(f"#include <{header}>\n" for header in PRECOMPILED[name].split())
    header = ROOT / "build/lint" / f"{name}.h"
    header.write_text(text)
    output = header.with_suffix(".pch")
    folders = [*PASSED.parent.glob("duckdb-*/src/include"), ENV / "include"]
    command: list[str | Path] = [
        next(ENV.glob("bin/clang++-*")),
        "-x",
        "c++-header",
        header,
        "-o",
        output,
    ]
    command += ["-fpch-instantiate-templates", *(f"-isystem{folder}" for folder in folders)]
    subprocess.run([*command, *CLANG_FLAGS], check=True)
    return output


def tidy(source: Path) -> bool:
    """Runs clang-tidy, unless it has passed on exactly this input before."""
    inputs = [source, *sorted(included_headers(source)), ROOT / ".clang-tidy"]
    inputs.append(ROOT / "environment.yml")
    stamp = PASSED / hashlib.sha256(b"\0".join(path.read_bytes() for path in inputs)).hexdigest()
    if stamp.exists():
        return True
    with PRECOMPILING:
        headers = precompile("duckdb" if source.is_relative_to(ROOT / "src/engine") else "common")
    command = ["clang-tidy", "--quiet", "-p", str(ROOT / "build/lint"), str(source)]
    command += [f"--extra-arg={flag}" for flag in [*CLANG_FLAGS, "-include-pch", headers]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    PASSED.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return True


def respects_layers(path: Path) -> bool:
    top, layer = path.relative_to(ROOT).parts[:2]
    if top != "src":
        return True
    above = LAYERS[LAYERS.index(layer) + 1 :]
    breaches = [name for name in INCLUDE.findall(path.read_text()) if name.split("/")[0] in above]
    for name in breaches:
        print(f"{path}: {layer}/ must not include {name}")
    return not breaches


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="rewrite what the formatters can")
    parser.add_argument("files", nargs="*", type=Path, help="default: the whole project")
    arguments = parser.parse_args()
    files = [path.resolve() for path in arguments.files] or project_files()
    cpp = [path for path in files if path.suffix in (".cpp", ".h")]
    python = [path for path in files if path.suffix in (".py", ".pyi")]
    typed = [path for path in python if not path.is_relative_to(ROOT / "tests")]

    passed = [respects_layers(path) for path in cpp]
    if cpp:
        passed.append(run("clang-format", *(["-i"] if arguments.fix else ["-n", "-Werror"]), *cpp))
    if python:
        passed.append(run("ruff", "format", "-q", *([] if arguments.fix else ["--diff"]), *python))
        passed.append(run("ruff", "check", "-q", *(["--fix"] if arguments.fix else []), *python))
    if typed:
        passed.append(run("mypy", "--no-error-summary", *typed))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed += pool.map(tidy, [path for path in cpp if path.suffix == ".cpp"])
    print("lint: " + ("clean" if all(passed) else "FAILED"))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
