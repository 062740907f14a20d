"""Reading stored runs: comparison, statistics and the report."""
