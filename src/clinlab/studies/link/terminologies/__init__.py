"""The terminologies that are known by name. Each module is one option of `kb`."""
