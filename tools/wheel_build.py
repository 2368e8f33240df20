"""Builds a wheel that needs nothing but glibc: `./dev package [--folder DIR] [--quick]`.

auditwheel would bundle the libraries under new file names, but it leaves out libstdc++, of which
ours is newer than many systems', and keeps the symbols' names. pyarrow and duckdb load libraries
with those same symbols, and the loader unifies some of them across the whole process. So this
bundles the libraries and renames what they define, and auditwheel checks and tags the result.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from auditwheel.wheeltools import InWheelCtx

ROOT = Path(__file__).resolve().parents[1]
ENV = Path(os.environ["SILT_ENV"]).resolve()
TARGET = "x86_64-conda-linux-gnu"
TOOLS = f"{ENV}/bin/{TARGET}-"
# A process has one unwinder, and every system has this one.
SHARED_WITH_SYSTEM = {"libgcc_s.so.1"}
# libstdc++'s symbol versions, which no longer are demands on the system. The lengths must stay.
VERSION_NAMES = {b"GLIBCXX_3.": b"SILTCXX_3.", b"CXXABI_": b"SILABI_"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def build_environment() -> dict[str, str]:
    """Makes pip compile as `./dev build` does, so that ccache has every object."""
    options = ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"]
    options += [f"-DCMAKE_PREFIX_PATH={ENV}", f"-DSILT_DOWNLOAD_DIR={os.environ['SILT_CACHE']}"]
    return os.environ | {
        "CC": TOOLS + "gcc",
        "CXX": f"{ENV}/bin/clang++-22",
        "CXXFLAGS": f"--target={TARGET} --sysroot={ENV}/{TARGET}/sysroot",
        "SKBUILD_CMAKE_ARGS": ";".join(options),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0))),
    }


def dependencies(programs: list[Path]) -> dict[str, Path]:
    """All that they load, by the name that they ask for."""
    listing = output_of("ldd", *programs)
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(", listing)}


def defined_symbols(libraries: list[Path]) -> set[str]:
    listing = output_of(TOOLS + "nm", "--dynamic", "--defined-only", *libraries)
    # Those of type A are the names of versions.
    return set(re.findall(r"^[0-9a-f]+ [^A] ([^@\n]+)", listing, re.MULTILINE))


def bundle(package: Path, scratch: Path) -> list[Path]:
    """Makes the unpacked package self-contained, and returns the libraries that it took."""
    own = [*package.glob("*.so"), package / "silt"]
    loaded = dependencies(own)
    taken = {
        name: path
        for name, path in loaded.items()
        if path.is_relative_to(ENV) and name not in SHARED_WITH_SYSTEM
    }
    system = [p for name, p in loaded.items() if name not in taken and p.parent != package]
    names = {name: "libsilt-" + name.removeprefix("lib") for name in taken}
    copies = [package / names[name] for name in taken]
    for source, copy in zip(taken.values(), copies, strict=True):
        shutil.copyfile(source, copy)
    symbols = defined_symbols(copies) - defined_symbols(system)

    def isolate(file: Path) -> None:
        subprocess.run([TOOLS + "strip", "--strip-unneeded", file], check=True)
        listing = output_of(TOOLS + "nm", "--dynamic", "--format=just-symbols", file)
        used = symbols.intersection(name.partition("@")[0] for name in listing.split())
        renames = scratch / f"{file.name}.symbols"
        renames.write_text("".join(f"{symbol} silt.{symbol}\n" for symbol in used))
        subprocess.run(["patchelf", "--rename-dynamic-symbols", renames, file], check=True)
        edits = ["--set-rpath", "$ORIGIN", "--force-rpath"]
        edits += ["--set-soname", file.name] if file in copies else []
        for name in set(output_of("patchelf", "--print-needed", file).split()) & set(names):
            edits += ["--replace-needed", name, names[name]]
        subprocess.run(["patchelf", *edits, file], check=True)
        content = file.read_bytes()
        for old, new in VERSION_NAMES.items():
            content = content.replace(old, new)
        file.write_bytes(content)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(isolate, own + copies))
    return list(taken.values())


def add_licences(libraries: list[Path], folder: Path) -> None:
    """Lists the conda packages that the libraries come from, with the texts that they ship."""
    files = {str(library.relative_to(ENV)) for library in libraries}
    lines = []
    folder.mkdir(parents=True)
    for record in sorted(ENV.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if files.isdisjoint(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        texts = Path(package["extracted_package_dir"]) / "info/licenses"
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
    (folder / "PACKAGES.txt").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description="Builds the wheel.")
    parser.add_argument("--folder", type=Path, default=ROOT / "dist", help="default: dist")
    parser.add_argument("--quick", action="store_true", help="do not compress")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-build-isolation", "--no-deps"]
        pip += ["--no-index", "--wheel-dir", str(scratch / "plain"), str(ROOT)]
        subprocess.run(pip, env=build_environment(), check=True)
        [plain] = (scratch / "plain").iterdir()
        with InWheelCtx(plain, scratch / plain.name) as wheel:
            wheel.zip_compression_level = 0
            (wheel.path / "silt-runtime.pth").unlink()
            libraries = bundle(wheel.path.resolve() / "silt", scratch)
            add_licences(libraries, next(wheel.path.glob("*.dist-info")) / "licenses/bundled")
        repair = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", arguments.folder]
        repair += ["--zip-compression-level", "0" if arguments.quick else "6", scratch / plain.name]
        # conda-forge's C runtime is marked as needing x86-64-v2, for which wheels have no tag.
        subprocess.run([*repair, "--disable-isa-ext-check"], check=True)


if __name__ == "__main__":
    main()
