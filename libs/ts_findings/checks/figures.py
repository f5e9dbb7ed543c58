"""Do the figures and grades follow from the rows?"""

from ts_findings.evidence import Evidence
from ts_findings.finding import Found, contradiction
from ts_recompute.check import recompute


def recomputed(evidence: Evidence) -> Found:
    """The independent checker does it, on the files that have just been hashed."""
    found = recompute(evidence.run, evidence.prior.run if evidence.prior else None)
    for path, message, line in found.problems:
        said = f"The figures do not follow from the records: {path}: {message}."
        yield contradiction("not_recomputed", said, f"{path}:{line}" if line else path)
