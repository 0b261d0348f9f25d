import gzip
import json
from datetime import UTC, date, datetime

import pytest

from freshness_assets.problems import FreshnessError

ROWS = '<row id="1"><name>Zoë &amp; Al</name></row>\n<row id="2"><name/></row>'
CLEAN = f"<rows>\n{ROWS}\n</rows>\n"
DECLARED = '<?xml version="1.0" encoding="{}"?>\n' + CLEAN
SAVED = {
    "clean": CLEAN,
    "no root": ROWS,
    "blank first line": "\n" + DECLARED.format("UTF-8"),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": DECLARED.format("UTF-8").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "declared": DECLARED.format("IBM850").encode("cp850"),
    "padded": CLEAN.replace("<name>", "\n  <!-- who -->\n  <name>\n  "),
    "cdata": CLEAN.replace("Zoë &amp; Al", "<![CDATA[Zoë & Al]]>"),
    "entity": '<!DOCTYPE rows [<!ENTITY z "Zoë">]>' + CLEAN.replace("Zoë", "&z;"),
    "namespace": CLEAN.replace("<row ", '<row xmlns="urn:x" '),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture
def xml(read):
    return lambda content, **options: read(content, "a.xml", **{"rowTag": "row"} | options)


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_xml_as_people_save_it(xml, content):
    assert xml(content).rows == [(1, "Zoë & Al", None), (2, None, None)]


def test_types_hold_every_record_of_every_file(xml):
    files = {
        "a.xml": "<row><tag>a</tag><price>2</price><zip>01234</zip><on>2026-01-31</on></row>",
        "b.xml": '<row><tag>b</tag><tag>c</tag><price unit="kg">1.5</price>'
        '<who ok="true"><at>2026-01-31T08:00:00Z</at></who></row>',
    }
    table = xml(files)
    assert table.types == {
        "on": "date",
        "price": "struct<_VALUE:double,_unit:string>",
        "tag": "array<string>",
        "who": "struct<_ok:boolean,at:timestamp>",
        "zip": "string",
        "_rescued_data": "string",
    }
    who = {"_ok": True, "at": datetime(2026, 1, 31, 8, tzinfo=UTC)}
    assert table.rows == [
        (date(2026, 1, 31), {"_VALUE": 2, "_unit": None}, ["a"], None, "01234", None),
        (None, {"_VALUE": 1.5, "_unit": "kg"}, ["b", "c"], who, None, None),
    ]


def test_without_inference_the_structure_stays_and_its_leaves_are_text(xml):
    content = '<x:All><x:Act Kind="NEW"><Who ID="7"><Bank><No/></Bank></Who></x:Act></x:All>'
    table = xml(content, rowTag="x:Act", inferSchema=False)
    assert table.rows == [({"Bank": {"No": None}, "_ID": "7"}, "NEW", None)]
    hinted = xml(content, rowTag="Act", ignoreNamespace=True, schemaHints="Who._ID DECIMAL(3,1)")
    assert hinted.types["Who"] == "struct<Bank:struct<No:string>,_ID:decimal(3,1)>"


def test_naming_options(xml):
    content = '<row><a k="1"> x </a><b>-</b><c/></row>'
    table = xml(content, attributePrefix="@", valueTag="text", nullValue="-")
    assert table.rows == [({"@k": 1, "text": "x"}, None, "", None)]
    assert xml(content, excludeAttribute=True, ignoreSurroundingSpaces=False).rows[0][0] == " x "


def test_what_a_schema_has_no_place_for_is_rescued(xml):
    content = '<row><n unit="kg">1</n><one>1</one><one>2</one><all>3</all><bad>x</bad></row>'
    [(*values, rescued)] = xml(content, schema="n INT, one INT, all ARRAY<INT>, bad INT").rows
    assert values == [1, None, [3], None]
    assert list(json.loads(rescued).values())[:3] == [
        "x",
        {"_unit": "kg", "_VALUE": "1"},
        ["1", "2"],
    ]


def test_with_a_mode_a_broken_record_costs_only_itself(xml):
    content = "<rows><row><n>1</n></row><row><n>a & b</n></row><row><n>3</n></row></rows>"
    assert xml(content, mode="DROPMALFORMED").rows == [(1, None), (3, None)]
    assert xml(content, mode="PERMISSIVE").rows[1] == ("<row><n>a & b</n></row>", None, None)


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN[:-9], "line 3 is not well-formed"),
        ("<row><a>1</b></row>", "line 1 is not well-formed"),
        ('<!DOCTYPE r [<!ENTITY s SYSTEM "b.txt">]><row><a>&s;</a></row>', "external entity"),
        ('<!DOCTYPE r SYSTEM "b.dtd"><row><a>&s;</a></row>', "external entity"),
        (f'<!DOCTYPE r [<!ENTITY e0 "{"ha" * 99}">{LAUGHS}]><row><a>&e9;</a></row>', "limit"),
        ("<row>" + "<a>" * 40, "limit of 32 levels"),
        ("<rows><Row><a>1</a></Row></rows>", "no element <row>"),
    ],
    ids=["cut", "tags", "entity", "dtd", "expansion", "deep", "other rows"],
)
def test_unreadable_xml(xml, content, cause):
    with pytest.raises(FreshnessError, match=rf"a\.xml cannot be read: .*{cause}"):
        xml(content)


def test_a_stream_gains_fields_and_fits_lone_elements_to_its_arrays(project):
    project.write(
        "t.sql",
        "CREATE STREAMING TABLE t TBLPROPERTIES ('freshness.settle_seconds' = '0') AS SELECT item"
        " FROM cloud_files('/Volumes/main/raw/in', 'xml', map('rowTag', 'row'))",
    )
    project.write("volumes/main/raw/in/a.xml", '<row><item n="1"/><item n="2"/></row>')
    project.refresh()
    project.write("volumes/main/raw/in/b.xml", '<row><item n="3"><size>S</size></item></row>')
    project.refresh()
    assert project.rows("t") == [
        ([{"_n": "1", "size": None}, {"_n": "2", "size": None}],),
        ([{"_n": "3", "size": "S"}],),
    ]
