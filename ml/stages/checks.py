"""A stage's checks. They are stored with its output, so that a restored stage reports them too."""

from pathlib import Path

from ml.files import read_json, write_json
from ml.refinement.guards import Check

CHECKS, ENDED = "checks.json", "ended.json"


def write_checks(out: Path, **checks: Check) -> None:
    write_json(out / CHECKS, {name: check._asdict() for name, check in checks.items()})


def read_checks(folder: Path) -> dict[str, Check]:
    return {name: Check(**check) for name, check in read_json(folder / CHECKS).items()}


def write_ending(out: Path, cause: str | None) -> None:
    """Why refinement has ended by this stage, or None while it goes on."""
    write_json(out / ENDED, {"cause": cause})


def read_ending(folder: Path) -> str | None:
    cause: str | None = read_json(folder / ENDED)["cause"]
    return cause
