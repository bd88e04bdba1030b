"""Readers, recordings, splits, and batches drawn on the device."""
