"""What an installed warmcut holds, and where it runs."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
SETUP = PROJECT["tool"]["setuptools"]
TOP_FOLDERS = {folder.split("/")[0] for folder in SETUP["package-dir"].values()}


def folder_of(package):
    if package in SETUP["package-dir"]:
        return ROOT / SETUP["package-dir"][package]
    parent, _, name = package.rpartition(".")
    return folder_of(parent) / name


def test_the_wheel_gets_every_source_file():
    files = {file for top in TOP_FOLDERS for file in (ROOT / top).rglob("[!.]*") if file.is_file()}
    patterns = "*.py", *SETUP["package-data"]["*"]
    folders = list(map(folder_of, SETUP["packages"]))
    packed = {file for folder in folders for pattern in patterns for file in folder.glob(pattern)}
    assert packed == {file for file in files if "__pycache__" not in file.parts}


def test_the_image_is_given_every_source_folder():
    allowed = (ROOT / "examples/Dockerfile.dockerignore").read_text().split()
    assert {f"!{top}" for top in TOP_FOLDERS} <= set(allowed)


def test_the_lock_pins_every_requirement_within_its_bounds():
    pins = map(Requirement, (ROOT / "constraints.txt").read_text().splitlines())
    versions = [(pin.name, str(pin.specifier).removeprefix("==")) for pin in pins]
    extras = PROJECT["project"]["optional-dependencies"].values()
    for group in PROJECT["project"]["dependencies"], *extras:
        for wanted in map(Requirement, group):
            pinned = [
                version for name, version in versions if name == canonicalize_name(wanted.name)
            ]
            assert pinned or wanted.name == "warmcut", f"run `make lock` for {wanted}"
            assert all(version in wanted.specifier for version in pinned), wanted


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    # Root ignores permissions, so a file stands wherever a folder would have to be made.
    for name in "__pycache__", "home":
        (tmp_path / name).touch()
    (tmp_path / "program.py").write_text(
        "from warmcut.core.base.compiled import bare_kernel, kernel\n"
        "def twice(x): return 2 * x\n"
        "print(kernel(twice)(2), bare_kernel(twice)(3))\n"
    )
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    run = subprocess.run(
        [sys.executable, tmp_path / "program.py"],
        env=kept | {"HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert run.stdout == "4 6\n", run.stderr
