"""The installed package, as a wheel and as pinned requirements."""

from importlib import metadata
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from ml.stages.workspace import LIBRARY

DISTRIBUTION = "ethai-asr"

_PACKAGES = ["ethai_dagster", "jobs", "assets", "ml"]


def build_wheel(out: Path) -> Path:
    """Described by the installed metadata, since only a checkout has a pyproject.toml."""
    installed = metadata.distribution(DISTRIBUTION)
    project = {
        "name": DISTRIBUTION,
        "version": installed.version,
        "requires-python": installed.metadata["Requires-Python"],
        "dependencies": list(map(str, _requirements(""))),
        "scripts": {script.name: script.value for script in installed.entry_points},
        "license-files": [],
    }
    build = {"packages": _PACKAGES, "ignore-vcs": True}
    builder = WheelBuilder(
        str(LIBRARY.parent), config={"project": project, "tool": {"hatch": {"build": build}}}
    )
    return Path(next(builder.build(directory=str(out), versions=["standard"])))


def pinned_requirements(extra: str = "") -> list[str]:
    """Without local labels such as `+cpu`, which name one machine's build."""
    return [f"{one.name}=={metadata.version(one.name).partition('+')[0]}" for one in _requirements(extra)]


def _requirements(extra: str) -> list[Requirement]:
    listed = map(Requirement, metadata.requires(DISTRIBUTION) or ())
    return [one for one in listed if not one.marker or one.marker.evaluate({"extra": extra})]
