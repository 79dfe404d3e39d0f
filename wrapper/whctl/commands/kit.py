"""The copy of the kit that each project keeps in macros/whctl."""

import shutil
from pathlib import Path


def reference_project() -> Path:
    """Returns the reference project's folder: the copy in the wheel or, in a checkout, the repository itself."""
    package = Path(__file__).parents[1]
    return package / "_project" if (package / "_project").is_dir() else package.parents[1]


def kit_differences(kit: Path) -> list[str]:
    """Returns the files in which a project's kit differs from this whctl's."""
    ours, theirs = _contents(_our_kit()), _contents(kit)
    return sorted(name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name))


def upgrade_kit(kit: Path, backup: Path) -> list[str]:
    """Replaces the kit, and returns the files that changed. The old kit is kept in `backup`, in case it was edited."""
    changed = kit_differences(kit)
    if changed:
        if kit.exists():
            shutil.copytree(kit, backup, dirs_exist_ok=True)
            shutil.rmtree(kit)
        shutil.copytree(_our_kit(), kit, copy_function=shutil.copyfile)
    return changed


def _our_kit() -> Path:
    return reference_project() / "macros/whctl"


def _contents(folder: Path) -> dict[str, bytes]:
    # Git may have checked the files out with Windows line ends.
    return {str(path.relative_to(folder)): path.read_bytes().replace(b"\r\n", b"\n") for path in folder.rglob("*.sql")}
