"""Runs before each extraction (see `before_extract` in dbt_project.yml). The first run creates the simulated systems."""

from pathlib import Path

from whctl.demo.simulator import create_if_missing

create_if_missing(Path("data"), scale=1, seed=1)
