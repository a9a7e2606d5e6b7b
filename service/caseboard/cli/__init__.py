"""The `caseboard` command."""
