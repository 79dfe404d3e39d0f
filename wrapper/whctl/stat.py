"""Tells that a file is unchanged, without reading it."""

import os


def signature(stat: os.stat_result) -> str:
    # The ctime moves even when a tool puts the old mtime back.
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
