"""A second implementation, written from the pages in docs/reference. On purpose it shares no code with the
tools that it checks, and imports only the standard library of Python 3.9.

Run it on your bundle first. Its output ends with the few files that decide that bundle, in the order to read.

    check.py                the steps
    run/                    the lock, the attempts, the merge and the ledger
    pack.py                 which values are observed, which are missing, and the cells
    estimates.py, figures/  which figures there are, and one module for each kind
    formulas/               one module for each kind of interval
    grades/                 the card's rules, the looks, and one module for each source that a rule can read

Every check also stands on these, which only read and compare:

    main.py                 the command line
    files.py, archives/     a folder or an archive, as named files
    bundle.py, findings.py  parsing documents, and recording where they disagree with what was derived
    records.py, rows.py     what the documents and the rows hold
    upgrades.py             all that differs in older formats

The code for a kind of figure, a source or an archive is loaded only if the bundle calls for it.
"""
