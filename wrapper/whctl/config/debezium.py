"""The metadata columns of a Debezium event. A table in that format reads these without declaring them."""

from whctl.config.tables import Column
from whctl.config.types import data_type

OP = Column("op", data_type("varchar"), "c_op", ())
TIME = Column("ts_ms", data_type("timestamp"), "c_changed_at", ())
SEQUENCE = Column("log position", data_type("bigint"), "c_sequence", ())
UNAVAILABLE = Column("unavailable", data_type("varchar"), "c_unavailable", ())
"""The slots, each followed by a comma, for which the event has only a placeholder."""
ORIGIN = Column("origin", data_type("varchar"), "c_origin", ())
"""The id of the server that logged the event, where the connector gives one, or else `snapshot` for a row of a snapshot."""
TIE_BREAK = Column("tie break", data_type("varchar"), "c_tie_break", ())
"""Orders a key's events that share a position, for a connector whose positions are too coarse to."""
EXTRAS = (UNAVAILABLE, ORIGIN, TIE_BREAK)
NO_POSITION = 0
"""The sequence of an event that has no place in the log, such as a row of an incremental snapshot."""
