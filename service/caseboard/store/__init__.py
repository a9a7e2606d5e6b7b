"""Postgres, which holds everything, and the Redis queue, which only wakes workers."""
