"""An error as PostgreSQL's clients take it."""


class SqlError(Exception):
    def __init__(self, code: str, message: str, hint: str = "", routine: str = "") -> None:
        """`code` is its SQLSTATE. Some clients tell errors apart by the `routine` of PostgreSQL's that raises them."""
        super().__init__(message)
        self.code, self.hint, self.routine = code, hint, routine


class FatalError(SqlError):
    """It ends the connection."""


def unsupported(what: str, hint: str = "") -> SqlError:
    return SqlError(
        "0A000", f"whctl serve does not support {what}", hint or "A mirror on PostgreSQL answers any query."
    )
