"""benchmarks/installing.py installs the wheel and runs it. This is the part that is cheap."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from ml.serving.tracking import library_commit

CHECKOUT = Path(__file__).resolve().parents[2]


def test_the_wheel_holds_every_module_template_and_profile_and_nothing_else(tmp_path):
    with zipfile.ZipFile(next(WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path)))) as wheel:
        names = wheel.namelist()
        scripts = wheel.read(next(name for name in names if name.endswith("entry_points.txt")))
    packages = [path.parent for path in CHECKOUT.glob("*/__init__.py")]
    files = [path for package in packages for path in package.rglob("*.*") if "__pycache__" not in path.parts]
    shipped = {name for name in names if ".dist-info/" not in name}
    assert shipped == {path.relative_to(CHECKOUT).as_posix() for path in files}
    assert {"ml/reports/templates/index.html", "ml/stages/profiles/demo.yaml"} <= shipped
    assert b"ethai = ethai_dagster.cli:main" in scripts


def test_a_checkout_needs_no_git(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert library_commit.__wrapped__() is None
