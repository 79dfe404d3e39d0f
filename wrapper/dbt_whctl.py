"""dbt loads every module whose name starts with `dbt_`. This one acts only for a whctl project."""

from dbt.plugins.manager import dbtPlugin


class Whctl(dbtPlugin):
    def initialize(self) -> None:
        from whctl.build.dbt_compat import extend_dbt, running_for
        from whctl.common.errors import WhctlError
        from whctl.config.project import find_project
        from whctl.engines import engine_for

        try:
            project = find_project(*running_for())
            engine = engine_for(project) if project.kit.is_dir() else None
        except WhctlError:  # if it is a whctl project, the adapter's plugin says what is wrong
            return
        if engine:
            extend_dbt()
            engine.extend_adapter()


plugins = [Whctl]
