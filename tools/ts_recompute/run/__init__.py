"""From the frozen plan to the rows: lock.md and attempts.md."""
