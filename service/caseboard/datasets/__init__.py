"""Data sets: a tenant's own cases, uploaded as a file and kept as a private suite."""
