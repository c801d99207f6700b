"""Measures errors against the contracts, natively and under qemu."""
