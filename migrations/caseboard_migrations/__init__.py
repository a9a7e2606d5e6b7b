"""Alembic migrations of the Caseboard database."""
