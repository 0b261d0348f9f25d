"""The expected values follow Spark's documentation, and were not recorded from Spark."""

import pytest

DOC = """'<a xmlns:p="urn:p"><b k="x">1</b><b>2.5</b><p:c>hi</p:c></a>'"""
VALUES = {
    """to_json(from_xml('<r n="07"><a>1</a><a>2</a><p u="kg">1.50</p></r>',
        '_n INT, a ARRAY<INT>, p STRUCT<_VALUE: DECIMAL(3,2), _u: STRING>, z DATE'))""": (
        '{"_n":7,"a":[1,2],"p":{"_VALUE":1.50,"_u":"kg"}}'
    ),
    "from_xml('<r><a>12345678901234567.89</a></r>', 'a DECIMAL(38,2)').a": "12345678901234567.89",
    "from_xml('<r><d>31.01.26</d></r>', 'd DATE', map('dateFormat', 'dd.MM.yy')).d": "2026-01-31",
    "from_xml('<r><a><b>1</b></a></r>', 'a STRING').a": "<b>1</b>",
    "from_xml('<r><a>', 'a INT, _corrupt_record STRING')": "{null, <r><a>}",
    "from_xml('<r><a>x</a><b>1</b></r>', 'a INT, b BOOLEAN')": "{null, true}",
    "from_xml(NULL, 'a INT')": None,
    "to_json(from_xml('<r><a>1</a><z>007</z></r>', 'variant'))": '{"a":1,"z":"007"}',
    """schema_of_xml('<r n="1"><a>x</a><a k="true">2</a><d>2026-01-31</d></r>')""": (
        "STRUCT<_n: BIGINT, a: ARRAY<STRUCT<_VALUE: STRING, _k: BOOLEAN>>, d: DATE>"
    ),
    "to_xml(named_struct('_n', 1, 'a', array('<', 'b'), 's', struct(1.50 AS x), 'z', NULL))": (
        '<ROW n="1">\n    <a>&lt;</a>\n    <a>b</a>\n    <s>\n        <x>1.50</x>\n    </s>\n</ROW>'
    ),
    "to_xml(named_struct('a', true), map('rowTag', 'r', 'indent', ''))": "<r><a>true</a></r>",
    f"xpath({DOC}, 'a/b/text()')": "[1, 2.5]",
    f"xpath({DOC}, 'a/b[@k = \"x\"]/@k | //c/text()')": "[x, hi]",
    f"xpath({DOC}, 'a/b')": "[null, null]",
    f"xpath({DOC}, 'b')": "[]",
    f"xpath_string({DOC}, 'a/b[2]')": "2.5",
    f"xpath_string({DOC}, '*/c')": "hi",
    f"xpath_double({DOC}, 'sum(a/b) * a/b[1] div 2')": "1.75",
    f"xpath_int({DOC}, 'sum(a/b)')": "3",
    f"xpath_long({DOC}, 'a/c')": "0",
    f"xpath_short({DOC}, 'count(a/*)')": "3",
    f"xpath_float({DOC}, 'a/c')": "NaN",
    f"xpath_boolean({DOC}, 'a/b and not(a/z)')": "true",
    "xpath_string('', 'a')": None,
}


def test_values(project):
    [row] = project.sql("SELECT " + ", ".join(f"string({call})" for call in VALUES))
    assert dict(zip(VALUES, row, strict=True)) == VALUES


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("from_xml('<r>', 'a INT', map('mode', 'FAILFAST'))", "not XML"),
        ("from_xml('<r><a>x</a></r>', 'a INT', map('mode', 'FAILFAST'))", "from_xml cannot read"),
        ("to_xml(array(1))", "STRUCT"),
        ("xpath('<a/>', 'a[')", "not an XPath"),
        ("xpath('<a/>', 'count(a)')", "finds nodes"),
        ("xpath_string('<a>', 'a')", "cannot read its XML"),
        ("""xpath_string('<!DOCTYPE a [<!ENTITY s SYSTEM "b.txt">]><a>&s;</a>', 'a')""", "Entity"),
    ],
)
def test_refusals(project, call, complaint):
    output = project.run("sql", f"SELECT {call}")
    assert output.status and complaint in output.err
