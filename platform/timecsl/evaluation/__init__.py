"""A trained model and a data set to scores."""
