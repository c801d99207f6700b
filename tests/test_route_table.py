"""The table from which `omf run --report` names a missing wheel."""

from _omf_cli.run import wheels
from tools import route_table


def test_it_is_current():
    assert wheels.routes() == route_table.table(), "run `python -m tools route-table`"
