"""Estimates and a score card to grades. `grading.grade_run` is the way in."""
