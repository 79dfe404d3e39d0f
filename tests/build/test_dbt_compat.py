"""What whctl.build.dbt_compat assumes of dbt's internals."""

import inspect
import os

from dbt.adapters.duckdb.impl import DuckDBAdapter
from dbt.compilation import Compiler, Linker
from dbt.contracts.graph.nodes import ModelNode
from dbt.parser.unit_tests import UnitTestManifestLoader

from whctl.build.dbt_compat import ignoring_option_variables


def test_what_is_patched_or_called_is_still_there():
    assert "linker.link_graph(manifest)" in inspect.getsource(Compiler.compile)
    assert hasattr(Linker().graph, "add_edges_from")
    assert isinstance(ModelNode.materialization_enforces_constraints, property)
    assert "store_relation" in DuckDBAdapter._available_
    parameters = inspect.signature(UnitTestManifestLoader._get_original_input_node).parameters
    assert list(parameters) == ["self", "input", "tested_node", "test_case_name"]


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
