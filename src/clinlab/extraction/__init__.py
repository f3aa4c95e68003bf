"""Finding the mentions of a terminology's concepts in raw notes, and what the notes assert about them."""
