"""Watching production: logs of a live system, their months, and alarms."""
