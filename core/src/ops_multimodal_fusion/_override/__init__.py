"""The machinery of `override()`. docs/architecture.md has the path of a routed call."""
