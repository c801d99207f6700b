"""The machinery of `override()`. docs/architecture.md says which module does what."""
