"""Deriving a qa pack's rows again, with the auditor's own ts_qa. `checks/replies.py` is the way in."""
