"""dbt loads every module whose name starts with `dbt_`. This one acts only for a whctl project."""

from pathlib import Path

from dbt.flags import get_flags
from dbt.plugins.manager import dbtPlugin


class Whctl(dbtPlugin):
    def initialize(self) -> None:
        from whctl.build.dbt_compat import extend_dbt
        from whctl.config.project import find_project
        from whctl.errors import WhctlError

        flags = get_flags()  # type: ignore[no-untyped-call]
        try:
            project = find_project(Path(getattr(flags, "PROJECT_DIR", None) or "."), getattr(flags, "TARGET", None))
        except WhctlError:  # if it is a whctl project, the adapter's plugin says what is wrong
            return
        if not project.kit.is_dir():
            return
        extend_dbt()
        if project.target.is_trino:
            from whctl.trino.adapter import extend_adapter

            extend_adapter()


plugins = [Whctl]
