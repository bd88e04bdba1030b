"""The report's tables, before any format."""
