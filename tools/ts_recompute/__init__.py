"""A second implementation, written from the pages in docs/reference. On purpose it shares no code with the
tools that it checks, and imports only the standard library of Python 3.9. Start reading at check.py.

    check.py                the steps, in order
    files.py, archives/     a folder or an archive, as named files
    bundle.py, findings.py  reading documents, and recording where they disagree with what was derived
    records.py, rows.py     what the documents and the rows hold
    upgrades.py             all that differs in older formats
    run/                    the lock, the attempts, the merge and the ledger
    estimates.py, pack.py   which figures there are
    figures/, formulas/     one module for each kind of figure, and for each kind of interval
    grades/                 the card's rules, and one module for each source that a rule can read

Of the last two lines, read the modules that the output names for your bundle, and what they import.
"""
