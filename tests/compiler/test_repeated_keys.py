"""JSON that repeats a key. The answers follow Spark's `JacksonParser` and its path evaluator."""

import pytest

from tests.compiler.test_recorded import ask


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("""from_json('{"a":1,"a":"x"}', 'a INT').a""", 1),
        ("""from_json('{"a":"x","a":2,"a":[]}', 'a INT, b STRING').a""", 2),
        ("""from_json('{"a":1,"a":null}', 'a INT').a""", None),
        ("""from_json('{"s":{"a":1,"a":2.5},"s":3}', 's STRUCT<a INT>').s.a""", 1),
        ("""from_json('[{"a":1.50,"a":"x","b":NaN}]', 'ARRAY<STRUCT<a DOUBLE>>')[0].a""", 1.5),
        ("""from_json('{"k":{"a":[1],"a":{}}}', 'MAP<STRING, STRUCT<a ARRAY<INT>>>').k.a""", [1]),
        ("""from_json('{"a":1,"a":{"b":1e2,"b":"é"}}', 'a STRING').a""", '{"b":100.0,"b":"é"}'),
        ("""from_json('{"a":1,"a":{"b":2}}', 'a VARIANT').a:b::INT""", 2),
        (
            """from_json('{"a":0.12345678901234567891,"a":"x"}', 'a DECIMAL(21,20)').a::STRING""",
            "0.12345678901234567891",
        ),
        ("""get_json_object('{"a":null,"a":1,"a":2}', '$.a')""", "1"),
        ("""get_json_object('{"a":{"c":1},"a":{"b":[7]}}', '$.a.b[0]')""", "7"),
        ("""get_json_object('{"a":1,"a":[{"b":null,"b":2},{"b":3}]}', '$.a[1].b')""", "3"),
        ("""get_json_object('{"a":null,"a":[{"b":null,"b":2},{"b":3}]}', '$.a[*].b')""", "[2,3]"),
        ("""get_json_object('{"a":null,"a":1}', if(rand() < 2, '$.a', '$'))""", "1"),
    ],
)
def test_the_value_that_counts(call, expected):
    assert ask(f"SELECT {call}", "UTC")[2] == [[expected]]


def test_failfast_looks_at_every_value():
    call = """from_json('{"a":1,"a":"x"}', 'a INT', map('mode', 'FAILFAST'))"""
    assert ask(f"SELECT {call}", "UTC")[2] is None
