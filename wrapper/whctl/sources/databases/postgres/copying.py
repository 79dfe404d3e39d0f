"""COPY to a file, through libpq's own calls. psycopg's iterator takes half as long again as the server does."""

import selectors
from typing import IO, Any

import psycopg
from psycopg.pq import ExecStatus


def copy_out(cursor: psycopg.Cursor[Any], statement: str, out: IO[bytes]) -> int:
    """Writes the output of a COPY statement to `out`, and returns the size of the longest row."""
    server, longest = cursor.connection.pgconn, 0
    with cursor.copy(statement.encode()), selectors.DefaultSelector() as arrivals:
        arrivals.register(server.socket, selectors.EVENT_READ)
        next_row, write = server.get_copy_data, out.write
        while True:
            size, row = next_row(1)
            if size > 0:
                write(row)
                if size > longest:
                    longest = size
            elif size == 0:
                arrivals.select()
                server.consume_input()
            else:
                break
        results = list(iter(server.get_result, None))
    if results[0].status != ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(results[0])
    return longest
