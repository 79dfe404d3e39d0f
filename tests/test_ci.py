import os
import shutil
import subprocess
import sys

from harness import REPOSITORY


def test_a_file_in_a_folder_named_build_runs_and_ci_names_each_file_that_did_not(tmp_path):
    files = {
        "tests/build/test_ran.py": "def test_it(): pass",
        "tests/test_skipped.py": "import pytest\ndef test_it(): pytest.skip('no reason')",
        "tests/cluster/test_ignored.py": "def test_it(): pass",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for name in ("pyproject.toml", "tests/conftest.py"):
        shutil.copy(REPOSITORY / name, tmp_path / name)
    environment = os.environ | {"WHCTL_TESTS_RUN": "ran", "PYTHONPATH": str(REPOSITORY / "tests"), "TRINO_PORT": ""}
    subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment, check=True, capture_output=True)

    command = ["bash", REPOSITORY / ".ci/every-test-ran", "ran"]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert checked.returncode == 1
    assert checked.stderr.splitlines()[1:] == ["tests/cluster/test_ignored.py", "tests/test_skipped.py"]
