"""From the figures to the grades: grading.md. Start at scorecard.py."""
