"""The extraction study: from raw notes to coded findings."""
