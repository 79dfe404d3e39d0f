"""The metadata columns of a Debezium event. A table in that format reads these without declaring them."""

from whctl.config.tables import Column
from whctl.config.types import data_type

OP = Column("op", data_type("varchar"), "c_op", ())
TIME = Column("ts_ms", data_type("timestamp"), "c_changed_at", ())
SEQUENCE = Column("log position", data_type("bigint"), "c_sequence", ())
UNAVAILABLE = Column("unavailable", data_type("varchar"), "c_unavailable", ())
"""The slots, each followed by a comma, for which the event has only a placeholder."""
