"""The metrics, as functions of plain arrays."""
