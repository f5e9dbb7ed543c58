"""A model's reasoning, which some servers leave in the text of the reply."""

import re

from ts_qa.answers import lazy

NAMES = "think|thinking|thought|reasoning|scratchpad|seed:think"
BLOCK = lazy.compile(
    rf"<({NAMES})>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)|◁think▷.*?(?:◁/think▷|\Z)"
    r"|<\|begin_of_thought\|>.*?(?:<\|end_of_thought\|>|\Z)"
    r"|(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary).*?(?:(?=<\|channel\|>final)|\Z)",
    re.DOTALL,
)
FINAL_CHANNEL = lazy.compile(r"<\|channel\|>final<\|message\|>|<\|(?:return|end)\|>\s*\Z")
CLOSING = lazy.compile(rf"</(?:{NAMES})>|\[/THINK\]")


def without_reasoning(text: str, *, only_leading: bool = False) -> str:
    """Spaces take the place of reasoning, so that the rest keeps its position.

    `only_leading` is for a reader from whom a reply could wish to hide: a tag further on is then plain text.
    """
    if "<" not in text and "THINK]" not in text and "◁" not in text:
        return text
    if only_leading:
        block = BLOCK.match(text, len(text) - len(text.lstrip()))
        text = " " * block.end() + text[block.end() :] if block else text
    else:
        text = BLOCK.sub(_blank, text)
        # Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
        if closing := CLOSING.search(text):
            text = " " * closing.end() + text[closing.end() :]
    return FINAL_CHANNEL.sub(_blank, text)


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
