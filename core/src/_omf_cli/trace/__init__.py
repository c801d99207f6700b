"""Turns a formula into plain Ascend C, at build time. docs/architecture.md follows its stages."""
