"""The encoder that turns strings into vectors, for dense search and for adaptation."""
