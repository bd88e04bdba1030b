"""A sweep's folder to tables and figures. It needs neither torch nor Ray."""
