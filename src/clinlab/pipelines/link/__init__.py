"""The linking study."""
