"""Finds plugins, loads their libraries and registers their operators."""
