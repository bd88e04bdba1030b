"""Networks, priors and loss terms that several methods share."""
