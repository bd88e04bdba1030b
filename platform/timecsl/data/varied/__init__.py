"""Simulated European homes, each with makes and programmes of its own, among loads to be left alone."""
