"""Finds, starts and supervises the embedded stack: Postgres, Redis, the API and the workers."""
