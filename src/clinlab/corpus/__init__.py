"""Documents and spans, with their readers, writers and audit."""
