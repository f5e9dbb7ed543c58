"""A run's items as people read them: which failed, what was said, and how it was marked."""
