"""JUnit XML: one suite a sink, one case a check."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from reports import text, wording
from reports.escapes import one_line, visible
from reports.model import CheckResult, Report, Rule, Run, SinkResult

_TOTALS = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}


def render(report: Report) -> str:
    root = Element("testsuites", name=f"pytest-audiosink: {wording.overall(report)}")
    for label, sink in zip(wording.labels(report.sinks), report.sinks, strict=True):
        root.append(_suite(one_line(label), sink, report.run_of(sink)))
    root.attrib |= {total: str(len(root.findall(f"testsuite/{path}"))) for total, path in _TOTALS.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(label: str, sink: SinkResult, run: Run) -> Element:
    suite = Element("testsuite", name=label, time=f"{sum(check.seconds for check in sink.checks):.3f}")
    properties = SubElement(suite, "properties")
    for name, value in [
        ("verdict", wording.verdict(sink)),
        *wording.sink_facts(sink),
        *wording.run_facts(run),
    ]:
        SubElement(properties, "property", name=name.lower(), value=one_line(value))
    for each in wording.by_rule(sink):
        for check in each.checks:
            _explain(_case(suite, label, each.rule, check.id, check.seconds), check)
        for check_id in each.not_run:
            # Leaving a check out is the user's choice. Being cut short is not, and must not look green.
            tag, why = ("error", "the run was interrupted") if run.interrupted else ("skipped", "left out")
            message = f"Not run ({why}), so the sink is not certified."
            SubElement(_case(suite, label, each.rule, check_id, 0), tag, type="not_run", message=message)
    totals = _TOTALS | {"skipped": "testcase/skipped"}
    suite.attrib |= {total: str(len(suite.findall(path))) for total, path in totals.items()}
    if run.created:
        suite.set("timestamp", one_line(run.created))
    SubElement(suite, "system-out").text = _scope(sink)
    return suite


def _case(suite: Element, label: str, rule: Rule, check_id: str, seconds: float) -> Element:
    # Viewers read a class name as package.Class, and so group the cases by sink and rule.
    classname = f"{label}.{wording.rule_name(rule).replace(' ', '')}"
    return SubElement(suite, "testcase", classname=classname, name=one_line(check_id), time=f"{seconds:.3f}")


def _explain(case: Element, check: CheckResult) -> None:
    status = wording.status(check)
    if status == "passed":
        evidence = f"{check.title}\n{check.message}\n{text.measurements(check)}"
        SubElement(case, "system-out").text = visible(evidence).strip()
        return
    tag = {"failed": "failure", "inconclusive": "error"}.get(status, "skipped")
    headline = f"Failed, but waived: {check.waiver}" if status == "waived" else check.message
    result = SubElement(case, tag, type=status, message=one_line(headline.strip().partition("\n")[0]))
    result.text = text.failure(check)


def _scope(sink: SinkResult) -> str:
    lines = [f"Verdict: {wording.verdict(sink)}: {wording.counts(sink)}", wording.hearing(sink)]
    lines += [f"Not judged: {note}" for note in wording.not_judged(sink)]
    lines += [wording.ALLOWANCES_PREFACE]
    lines += [f"{wording.rule_name(rule)}: {words}" for rule, words in wording.ALLOWANCES.items()]
    return "\n".join(map(one_line, lines))
