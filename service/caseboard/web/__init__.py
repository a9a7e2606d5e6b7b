"""The dashboard at /ui and the API reference at /docs, rendered on the server."""
