"""An index's files."""
