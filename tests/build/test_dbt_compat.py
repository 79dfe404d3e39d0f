"""What whctl.build.dbt_compat and dbt_speed, and the kit's overrides of dbt's macros, assume of dbt's internals."""

import ast
import inspect
import os
import re
from functools import reduce
from importlib import import_module
from importlib.resources import files

import pytest

from harness import REPOSITORY
from whctl.build.dbt_compat import ignoring_option_variables


def definition(path):
    """Parses `module:Class.function` from dbt's source, since the object itself may be patched by now."""
    module, _, names = path.partition(":")

    def child(parent, name):
        return next(each for each in parent.body if getattr(each, "name", None) == name)

    return reduce(child, names.split("."), ast.parse(inspect.getsource(import_module(module))))


@pytest.mark.parametrize(
    ("path", "parameters"),
    {
        "dbt.cli.main:dbtRunner.__init__": "self manifest callbacks",
        "dbt.compilation:Compiler.compile_node": "self node manifest extra_context write split_suffix",
        "dbt.task.base:BaseRunner.safe_run": "self manifest",
        "dbt.compilation:Linker.link_graph": "self manifest",
        "dbt.clients.jinja:add_rendered_test_kwargs": "context node capture_macros",
        "dbt.parser.unit_tests:UnitTestManifestLoader.__init__": "self manifest root_project selected",
        "dbt.parser.unit_tests:UnitTestManifestLoader._get_original_input_node": "self input tested_node test_case_name",
        "dbt.adapters.duckdb.connections:DuckDBConnectionManager.close_all_connections": "cls",
        "dbt.adapters.sql.connections:SQLConnectionManager.add_query": (
            "self sql auto_begin bindings abridge_sql_log retryable_exceptions retry_limit"
        ),
        "dbt.adapters.trino.connections:TrinoConnectionManager.open": "cls connection",
        "dbt.adapters.trino.connections:TrinoConnectionManager.add_query": "self sql auto_begin bindings abridge_sql_log",
    }.items(),
)
def test_what_is_patched_or_called_takes_the_same_arguments(path, parameters):
    assert [each.arg for each in definition(path).args.args] == parameters.split()


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("dbt.compilation:Compiler.compile", "linker.link_graph(manifest)"),
        ("dbt.task.base:BaseRunner.safe_run", "self.compile_and_execute(manifest, ctx)"),
        ("dbt_common.dataclass_schema:dbtClassMixin.validate", "cls.json_schema()"),
        ("mashumaro.core.meta.code.builder:CodeBuilder.compile", "exec(code, self.globals, self.__dict__)"),
        (
            "dbt_common.clients.jinja:CallableMacroGenerator.get_template",
            "template_cache.get_node_template(self.macro)",
        ),
        ("dbt.compilation:Linker.__init__", "self.graph: nx.DiGraph"),
        ("dbt.compilation:Compiler._create_node_context", "jinja.add_rendered_test_kwargs(context, node)"),
        ("dbt.clients.jinja:add_rendered_test_kwargs", "context[GENERIC_TEST_KWARGS_NAME] ="),
        ("dbt.contracts.graph.nodes:ModelNode.materialization_enforces_constraints", "@property"),
        ("dbt.context.providers:RuntimeDatabaseWrapper.__getattr__", "name in self._adapter._available_"),
        ("dbt_common.behavior_flags:BehaviorFlagRendered.__init__", "self._default_source()"),
        ("dbt.task.base:BaseRunner.compile_and_execute", "update_event_status(node_status=RunningStatus.Compiling)"),
        ("dbt_common.clients.jinja:get_environment", "env_cls = MacroFuzzEnvironment"),
        ("dbt.adapters.sql.connections:SQLConnectionManager.add_query", "cursor = connection.handle.cursor()"),
        ("dbt_common.clients.jinja:BaseMacroGenerator.call_macro", "macro = self.get_macro()"),
        ("dbt_common.clients.jinja:BaseMacroGenerator.get_macro", "make_module(vars=self.context, shared=False)"),
        ("dbt_common.clients.jinja:MacroFuzzTemplate.new_context", "ChainMap(vars, self.globals)"),
        ("dbt_common.clients.jinja:get_template", "env.from_string("),
        ("dbt_common.clients.jinja:parse", "get_environment().parse("),
    ],
)
def test_dbt_still_goes_through_what_is_patched(path, code):
    assert code in ast.unparse(definition(path))


def test_each_macro_that_the_kit_overrides_takes_dbts_own_arguments():
    def signatures(folder):
        text = "".join(path.read_text() for path in folder.rglob("*.sql"))
        found = re.findall(r"\{%-?\s*macro\s+(\w+)\((.*?)\)\s*-?%\}", text, re.DOTALL)
        return {name: re.sub(r"\s", "", parameters).lower() for name, parameters in found}

    kit, own = signatures(REPOSITORY / "macros/whctl"), signatures(files("dbt.include.global_project"))
    overridden = kit.keys() & own.keys()
    assert overridden >= {"run_hooks", "should_full_refresh", "default__get_where_subquery"}
    assert {name: kit[name] for name in overridden} == {name: own[name] for name in overridden}


def test_only_the_variables_that_change_what_is_built_are_hidden(monkeypatch):
    names = [
        "DBT_SAMPLE",
        "DBT_ENGINE_DEFER",
        "DBT_PROFILE",
        "DBT_WARN_ERROR_OPTIONS",
        "DBT_LOG_LEVEL_FILE",
        "DBT_MINE",
    ]
    for name in names:
        monkeypatch.setenv(name, "x")
    with ignoring_option_variables():
        assert [name for name in names if name in os.environ] == ["DBT_LOG_LEVEL_FILE", "DBT_MINE"]
    assert all(name in os.environ for name in names)
