import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import REPOSITORY


@pytest.mark.long
def test_the_wheel_alone_makes_and_refreshes_the_demo(tmp_path):
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path, REPOSITORY], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, check=True, capture_output=True, text=True
        ).stdout

    assert python("-c", "from whctl.commands.kit import *; print(reference_project())").startswith(str(tmp_path))
    python("-m", "whctl", "init", "x", "--demo", "--scale", "0.1")
    assert "Published" in python("-m", "whctl", "refresh", "--project-dir", "x")
