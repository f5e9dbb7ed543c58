"""From the figures to the grades: score-cards.md. Start at scorecard.py."""
