"""What people and spreadsheets write for yes, no and nothing, in lower case."""

# A spreadsheet saves TRUE and FALSE in its own language.
TRUE = """1 1.0 1,0 1.00 1,00 100% true t yes y pass passed correct success ✓ ✔ ✔\ufe0f ✅
    wahr vrai verdadero vero waar ja oui sí"""
FALSE = """0 0.0 0,0 0.00 0,00 0% false f no n fail failed incorrect wrong failure ✗ ✘ ❌
    falsch faux falso onwaar nein non nee"""
NOTHING = "- – — na n/a nan null none error #n/a #nv #div/0! #value! #ref! #num! #name? #error!"
MISSING = {"", *NOTHING.split()}
OUTCOMES: dict[str, bool | None] = {
    **dict.fromkeys(MISSING),
    **dict.fromkeys(TRUE.split(), True),
    **dict.fromkeys(FALSE.split(), False),
}
NEITHER = "is neither a pass (true, yes, pass, 1) nor a fail (false, no, fail, 0)"
