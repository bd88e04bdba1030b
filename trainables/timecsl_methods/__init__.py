"""What gets trained: TimeCSL and its baselines, one file each."""
