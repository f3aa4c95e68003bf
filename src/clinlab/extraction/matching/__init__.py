"""Finding a terminology's aliases in text, without annotations. The entry point is `matcher.Matcher`."""
