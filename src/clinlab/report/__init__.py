"""Tables, figures and statistics, computed from run folders alone. Each study adds its own through a StudyReport."""
