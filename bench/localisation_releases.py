"""Fetch releases with pip, once each."""

import subprocess
import tarfile
import tempfile
from pathlib import Path


def fetch(requirement: str, cache: Path, python: str, source: bool) -> Path:
    """The installed package, or with `source` its source archive, which has the tests and docs too."""
    folder = cache / ("source" if source else "installed") / requirement
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        draft = Path(scratch) / "draft"
        if source:
            name = requirement.partition("=")[0]
            _pip(python, requirement, ["download", "--no-binary", name, "-d", scratch])
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(draft, filter="data")
            (draft,) = draft.iterdir()
        else:
            install = ["install", "--no-compile", "--target", str(draft)]
            wheels = (
                [*install, "--only-binary", ":all:", "--python-version", each] for each in ("3.9", "3.7")
            )
            _pip(python, requirement, *wheels, install)
        draft.rename(folder)
    return folder


def _pip(python: str, requirement: str, *attempts: list[str]) -> None:
    quiet = ["-q", "--no-deps", "--ignore-requires-python", "--disable-pip-version-check"]
    for arguments in attempts:
        command = [python, "-m", "pip", *arguments, *quiet, requirement]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if not done.returncode:
            return
    raise SystemExit(f"{done.stderr}\npip could not fetch {requirement}; try a Python 3.9 as --python")
