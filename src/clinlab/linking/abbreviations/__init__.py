"""Finding the abbreviations that a note defines, and replacing them with their long forms."""
