"""A Ray experiment platform for TimeCSL."""
