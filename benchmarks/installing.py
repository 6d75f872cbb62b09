"""Installs the last commit into new environments, and runs the tests' small demo outside the checkout.

One environment gets a wheel and the other a `git+file://` URL. Between them they run with and without git
on PATH, inside and outside a git repository. It takes about 3 GB of disk, and fails if any run does.

python benchmarks/installing.py
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))

from tests.pipeline.conftest import SMALL, Folder  # noqa: E402

# Whether git is on PATH, and whether the workspace is in a repository.
CASES = {"wheel": [(False, True), (True, False)], "git": [(False, False), (True, True)]}
_OF_THE_CHECKOUT = ("PYTHONPATH", "VIRTUAL_ENV", "DAGSTER_", "MLFLOW_")
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THE_CHECKOUT)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES)
    only = parser.parse_args().only
    commit = call("git", "rev-parse", "HEAD", cwd=CHECKOUT).strip()
    for source in [only] if only else CASES:
        with tempfile.TemporaryDirectory() as scratch:
            start = time.monotonic()
            programs = install(source, commit, Path(scratch))
            print(f"{source}: installed in {time.monotonic() - start:.0f} s", flush=True)
            for has_git, in_repository in CASES[source]:
                start = time.monotonic()
                workspace = run_demo(programs, Path(tempfile.mkdtemp(dir=scratch)), has_git, in_repository)
                check(workspace, commit if source == "git" else None)
                seconds = time.monotonic() - start
                print(f"{source}: ran in {seconds:.0f} s ({has_git=}, {in_repository=})", flush=True)


def install(source: str, commit: str, scratch: Path) -> Path:
    """Returns the new environment's folder of programs."""
    call(sys.executable, "-m", "venv", scratch / "environment", cwd=scratch)
    pip = scratch / "environment/bin/pip"
    package: str | Path = f"git+{CHECKOUT.as_uri()}@{commit}"
    if source == "wheel":
        call(pip, "wheel", "--no-deps", "--wheel-dir", scratch, package, cwd=scratch)
        (package,) = scratch.glob("*.whl")
    call(pip, "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", package, cwd=scratch)
    return pip.parent


def run_demo(programs: Path, folder: Path, has_git: bool, in_repository: bool) -> Path:
    if in_repository:
        call("git", "init", cwd=folder)
    path = os.environ["PATH"] if has_git else str(without_git(folder / "programs"))
    call(programs / "ethai", "init", "demo", cwd=folder, PATH=path)
    Folder(folder / "demo").set(SMALL)
    call(programs / "ethai", "run", cwd=folder / "demo", PATH=path)
    return folder / "demo"


def without_git(folder: Path) -> Path:
    """A folder of links to the system's other programs."""
    folder.mkdir()
    programs = {path.name: path for place in os.defpath.split(os.pathsep) for path in Path(place).iterdir()}
    for name, path in programs.items():
        if not name.startswith("git"):
            (folder / name).symlink_to(path)
    return folder


def check(workspace: Path, commit: str | None) -> None:
    assert not (workspace / ".ethai/ml").resolve().is_relative_to(CHECKOUT), "it ran the checkout's code"
    assert json.loads((workspace / "reports/summary.json").read_bytes())["final_system"] == "compressed"
    with closing(sqlite3.connect(workspace / "mlflow.db")) as store:
        assert ("champion",) in store.execute("SELECT alias FROM registered_model_aliases").fetchall()
        commits = store.execute("SELECT DISTINCT value FROM tags WHERE key = 'mlflow.source.git.commit'")
        assert [value for (value,) in commits] == ([commit] if commit else [])


def call(*command: str | Path, cwd: Path, **variables: str) -> str:
    done = subprocess.run(command, cwd=cwd, env=CLEAN | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


if __name__ == "__main__":
    main()
