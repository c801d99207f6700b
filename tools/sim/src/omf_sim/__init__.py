"""What a test can see of the simulated device. These work in a process run by `omf-sim`."""

from omf_sim._state import (
    chip_queries,
    host_waits,
    launched_blocks,
    native_operators,
    pending_work,
    refuse_launch,
    served_by_cpu,
)

__all__ = [
    "chip_queries",
    "host_waits",
    "launched_blocks",
    "native_operators",
    "pending_work",
    "refuse_launch",
    "served_by_cpu",
]
