from xml.etree.ElementTree import fromstring

from tests.reports.samples import HOSTILE, filled, report, sink, troubled

# The part of the usual JUnit schema that the report uses: required attributes, further ones, and children.
SHAPE = {
    "testsuites": (set(), {"name", "tests", "failures", "errors"}, {"testsuite"}),
    "testsuite": (
        {"name", "tests", "failures", "errors"},
        {"skipped", "time", "timestamp"},
        {"properties", "testcase", "system-out"},
    ),
    "properties": (set(), set(), {"property"}),
    "property": ({"name", "value"}, set(), set()),
    "testcase": ({"name"}, {"classname", "time"}, {"failure", "error", "skipped", "system-out"}),
    **dict.fromkeys(["failure", "error", "skipped"], (set(), {"type", "message"}, set())),
    "system-out": (set(), set(), set()),
}


def cases(suite):
    return {case.get("name"): (case[0].tag, case[0].get("type")) for case in suite.iter("testcase")}


def test_hostile_text_leaves_the_usual_structure(written):
    root = fromstring(written(filled(report(troubled(), sink()), HOSTILE), ".xml"))
    for element in root.iter():
        required, optional, children = SHAPE[element.tag]
        assert required <= set(element.attrib) <= required | optional
        assert {child.tag for child in element} <= children
    assert "<script>alert(1)</script>" in root.find(".//failure").text


def test_one_case_a_check_with_totals(written):
    root = fromstring(written(report(troubled(), sink()), ".xml"))
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["22", "1", "1"]
    assert [root[0].get(name) for name in ("tests", "failures", "errors", "skipped")] == ["13", "1", "1", "3"]
    assert [suite.get("name") for suite in root] == ["demo:Sink", "demo:Sink (2)"]
    assert {name: kind for name, kind in cases(root[0]).items() if kind[0] != "system-out"} == {
        "dispose-waits-for-render": ("failure", "failed"),
        "no-allocation": ("error", "inconclusive"),
        "same-output": ("skipped", "waived"),
        "rests-while-hidden": ("skipped", "not_applicable"),
        "pump-is-free": ("skipped", "not_run"),
    }


def test_an_interrupted_run_is_not_green(written):
    root = fromstring(written(report(sink(not_run={"late": "5"}), interrupted=True), ".xml"))
    assert cases(root)["late"] == ("error", "not_run")
