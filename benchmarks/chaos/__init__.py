"""A fault campaign on real processes, checked against the log of the provider."""
