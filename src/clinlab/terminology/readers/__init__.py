"""One reader for each terminology format, in a module with the format's name. Helpers start with an underscore."""
