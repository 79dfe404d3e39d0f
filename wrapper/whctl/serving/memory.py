"""Bounds the whole process's memory, since DuckDB's own limit does not count the texts that a query computes."""

import os
import resource

from whctl.common.sizes import bytes_in

_BESIDE_QUERIES = 1e9
_STACK = 8 * 2**20


def return_freed_memory() -> None:
    """Call it before DuckDB is imported. Its allocator would keep what a refused query took, and so leave none for Python."""
    os.environ.setdefault(
        "DUCKDB_JE_MALLOC_CONF", "retain:false,background_thread:true,dirty_decay_ms:250,muzzy_decay_ms:0"
    )


def bound_process(memory: str, threads: int) -> None:
    """Two loads are open while a transaction outlasts a refresh. Past the bound, an allocation fails, and its query with it."""
    most = int(2 * (bytes_in(memory) or 0) + _BESIDE_QUERIES + (threads + 4 * (os.cpu_count() or 1)) * _STACK)
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or most < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (most, hard))
