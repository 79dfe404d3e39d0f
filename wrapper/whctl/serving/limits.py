"""What the server allows. docs/serving.md states each."""

from dataclasses import dataclass

MESSAGE_BYTES = 1_000_000
LOGIN_MESSAGE_BYTES = 10_000
LOGIN_SECONDS = 10
IDLE_SECONDS = 1800
"""For a connection that holds a load open, by a transaction or a cursor."""
PREPARED_STATEMENTS = 2000
PREPARED_BYTES = 16_000_000
CURSORS = 16
SAVEPOINTS = 1000


@dataclass(frozen=True)
class Limits:
    connections: int
    seconds: float
    """For one statement."""
    memory: str
    """For all the queries on one load."""
