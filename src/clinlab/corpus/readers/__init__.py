"""One reader for each corpus format, in a module with the format's name. Helpers' names start with an underscore."""
