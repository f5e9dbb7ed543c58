"""What people and spreadsheets write for yes, no and nothing."""

from contextlib import suppress

from ts_format.row_rules import folded

# A spreadsheet saves TRUE and FALSE in its own language.
TRUE = """1 100% true t yes y pass passed correct success ✓ ✔ ✔\ufe0f ✅
    wahr vrai verdadero vero waar ja oui sí"""
FALSE = """0 0% false f no n fail failed incorrect wrong failure ✗ ✘ ❌
    falsch faux falso onwaar nein non nee"""
NOTHING = "- – — na n/a nan null none error #n/a #nv #div/0! #value! #ref! #num! #name? #error!"
MISSING = {"", *NOTHING.split()}
OUTCOMES: dict[str, bool | None] = {
    **dict.fromkeys(MISSING),
    **dict.fromkeys(TRUE.split(), True),
    **dict.fromkeys(FALSE.split(), False),
}
NEITHER = "is neither a pass (true, yes, pass, 1) nor a fail (false, no, fail, 0)"


def word(cell: str) -> str:
    """As `OUTCOMES` would have it: "Pass." is pass, and 1,00 and 1E+00 are 1."""
    text = folded(cell)
    with suppress(ValueError):
        # With three places it might be a thousand.
        if text[1:] not in (".000", ",000") or text[0] == "0":
            return {0.0: "0", 1.0: "1"}.get(float(text.replace(",", ".")), text)
    return text if text in OUTCOMES else text.rstrip(".!。") or text
