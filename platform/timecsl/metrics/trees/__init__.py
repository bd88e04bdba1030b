"""The boosted trees behind DCI."""
