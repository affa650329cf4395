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
            _pip(python, "download", "--no-binary", requirement.partition("=")[0], "-d", scratch, requirement)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(draft, filter="data")
            (draft,) = draft.iterdir()
        else:
            _pip(python, "install", "--no-compile", "--target", str(draft), requirement)
        draft.rename(folder)
    return folder


def _pip(python: str, *arguments: str) -> None:
    quiet = ["-q", "--no-deps", "--ignore-requires-python", "--disable-pip-version-check"]
    done = subprocess.run(
        [python, "-m", "pip", *arguments, *quiet], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(f"{done.stderr}\npip could not fetch {arguments[-1]}; try a Python 3.9 as --python")
