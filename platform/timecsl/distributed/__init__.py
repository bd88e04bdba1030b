"""The only code that imports Ray: Tune, Train, the aggregator and jobs."""
