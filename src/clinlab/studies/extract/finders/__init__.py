"""The ways to find coded mentions in a note. Each module is one option of `finder`."""
