"""Suites: immutable lists of cases."""
