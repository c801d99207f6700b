"""What a test can see of the simulated device. These work in a process run by `omf-sim`."""

from omf_sim._state import host_waits, native_operators, pending_work, served_by_cpu

__all__ = ["host_waits", "native_operators", "pending_work", "served_by_cpu"]
