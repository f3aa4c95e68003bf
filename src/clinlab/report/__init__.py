"""Tables, figures and statistics, computed from run records alone."""
