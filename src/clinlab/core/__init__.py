"""The stage cache, hashes, run records, settings and the user-facing error."""
