"""Results as JUnit XML, which CI services show as tests."""

from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ts_core.cli import printable

NOT_IN_XML = {code: ascii(chr(code))[1:-1] for code in (*range(0xD800, 0xE000), 0xFFFE, 0xFFFF)}


class Case(NamedTuple):
    name: str
    ending: Literal["passed", "failure", "skipped"]
    message: str


class Suite(NamedTuple):
    name: str
    cases: Sequence[Case]
    notes: Sequence[str] = ()


def render(tool: str, suites: Sequence[Suite]) -> str:
    root = Element("testsuites", name=tool, attrib=_counts([case for each in suites for case in each.cases]))
    for suite in suites:
        name = _text(suite.name)
        element = SubElement(root, "testsuite", name=name, attrib=_counts(suite.cases))
        for case in suite.cases:
            test, said = (
                SubElement(element, "testcase", classname=name, name=_text(case.name)),
                _text(case.message),
            )
            if case.ending == "passed":
                SubElement(test, "system-out").text = said
            else:
                SubElement(test, case.ending, message=said).text = said
        SubElement(element, "system-out").text = _text("\n".join(suite.notes))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}'


def _counts(cases: Sequence[Case]) -> dict[str, str]:
    endings = [case.ending for case in cases]
    failures, skipped = endings.count("failure"), endings.count("skipped")
    return {"tests": str(len(cases)), "failures": str(failures), "errors": "0", "skipped": str(skipped)}


def _text(text: str) -> str:
    return printable(text).translate(NOT_IN_XML)
