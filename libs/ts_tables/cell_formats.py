"""The text that a spreadsheet shows for a value, which is also what it saves as CSV.

Format codes are in ECMA-376, part 1, 18.8.31. Names and separators are the English ones.
"""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|(?i:general|am/pm|y+|m+|d+|h+|s+|e[+-]0+)|[#0?.,]*[#0?],*|.')
BY_LOCALE = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm", "General": "yyyy-mm-dd hh:mm:ss"}
"""The built-in date formats, which each computer shows in its own way."""
ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")
DAY_ZERO = datetime(1899, 12, 30)
ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(value: object, code: str | None) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return number(value, code or "General")
    if isinstance(value, timedelta):
        value = DAY_ZERO + value
    elif isinstance(value, time):
        value = datetime.combine(DAY_ZERO, value)
    elif isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if isinstance(value, datetime):
        return moment(value, sections(BY_LOCALE.get(code or "General", code))[0])
    text = str(value)
    if "_x00" in text:
        text = ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


@lru_cache(256)
def sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, then for negative ones and for zero if those have their own."""
    found: list[list[str]] = [[]]
    for token in TOKEN.findall(code):
        if token == ";":
            found.append([])
        else:
            found[-1].append(token)
    return found


def literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token[1:] if token[0] == "\\" else token.strip('"')


def general(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.15G}"


def number(value: float, code: str) -> str:
    if code == "General":
        return general(value)
    choices = sections(code)
    own = 1 if value < 0 and len(choices) > 1 else 2 if value == 0 and len(choices) > 2 else 0
    tokens = choices[own]
    patterns = [
        token for token in tokens if token.rstrip(",")[-1:] in ("#", "0", "?") and token[0] in "#0?.,"
    ]
    # Fractions, conditions, digits in several groups and a hidden or dashed value keep the number itself.
    if len(patterns) != 1 or not patterns[0].strip("?") or any(re.match(r"\[[<>=]", part) for part in tokens):
        return general(value)
    size = abs(Decimal(general(value))) * 100 ** tokens.count("%")
    power = next((token for token in tokens if re.fullmatch("(?i)e[+-]0+", token)), None)
    exponent = size.adjusted() if power and size else 0
    texts = {patterns[0]: digits(size.scaleb(-exponent), patterns[0])}
    if power:
        texts[power] = f"E{exponent:+0{len(power) - 1}}"
    sign = "-" if value < 0 and own == 0 and texts[patterns[0]].strip("0.,") else ""
    return sign + "".join(texts[token] if token in texts else literal(token) for token in tokens)


def digits(size: Decimal, pattern: str) -> str:
    """Each comma at the end divides by a thousand, and one inside groups the digits."""
    bare = pattern.rstrip(",")
    size = size.scaleb(-3 * (len(pattern) - len(bare)))
    before, _, after = bare.partition(".")
    whole, _, fraction = f"{ROUNDING.quantize(size, Decimal(1).scaleb(-len(after))):f}".partition(".")
    whole = f"{int(whole):,}" if "," in before else whole
    fraction = fraction.rstrip("0").ljust(after.count("0"), "0")
    text = whole.lstrip("0").zfill(before.count("0")) + ("." + fraction if fraction else "")
    return text or "0"


def moment(value: datetime, tokens: list[str]) -> str:
    codes = [token.lower() for token in tokens]
    if not any(code.startswith(".0") for code in codes):
        value += timedelta(milliseconds=500)
    units = [
        (at, code.strip("[")[0]) for at, code in enumerate(codes) if re.fullmatch(r"\[?[ymdhs]+\]?", code)
    ]
    elapsed = int((value - DAY_ZERO).total_seconds())
    hour = (value.hour % 12 or 12) if "am/pm" in codes else value.hour
    texts = [literal(token) for token in tokens]
    for order, (at, unit) in enumerate(units):
        length = len(codes[at].strip("[]"))
        # m is minutes after hours or before seconds, and otherwise the month.
        minutes = "h" in dict(units[:order][-1:]).values() or "s" in dict(units[order + 1 :][:1]).values()
        if codes[at].startswith("["):
            texts[at] = f"{elapsed // {'h': 3600, 'm': 60}.get(unit, 1):0{length}}"
        elif unit == "y":
            texts[at] = f"{value:%Y}" if length > 2 else f"{value:%y}"
        elif length > 2 and unit in "md":
            texts[at] = value.strftime({"m": ("%b", "%B"), "d": ("%a", "%A")}[unit][length > 3])
        else:
            parts = {
                "m": value.minute if minutes else value.month,
                "d": value.day,
                "h": hour,
                "s": value.second,
            }
            texts[at] = f"{parts[unit]:0{length}}"
    for at, code in enumerate(codes):
        if code == "am/pm":
            texts[at] = "PM" if value.hour >= 12 else "AM"
        elif code.startswith(".0"):
            texts[at] = f".{value:%f}"[: len(code)]
    return "".join(texts)
