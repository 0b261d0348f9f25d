"""What makes a UDF another definition: all that it computes with, and none of its layout."""

import importlib.util
import sys

import pytest

from freshness_assets.dataframes.code_digests import CodeDigest

IMPORTS = "import collections, dataclasses, enum, functools, random, re, sys\n"
# Each is a module that defines `f`, and computes something else with 2 than with 1 for `$`.
MODULES = {
    "body": "def f(x): return x + $",
    "global": "n = $\ndef f(x): return x + n",
    "default": "def f(x, *, n=$): return x + n",
    "closure": "def make(n): return lambda x: x + n\nf = make($)",
    "helper": "def h(x): return x + $\ndef g(x): return h(x)\nf = lambda x: [g(y) for y in x]",
    "cached helper": "@functools.cache\ndef g(x): return x + $\nf = lambda x: g(x)",
    "method of a dict": "f = {'a': $}.get",
    "method of a pattern": "match = re.compile('a$').match\nf = lambda x: bool(match(x))",
    "method of a string": "f = '{}$'.format",
    "default of a dict": "d = collections.defaultdict(lambda: $)\nf = lambda x: d[x]",
    "value seen twice": "a, b = [1], [2]\nall_ = a, b, (a, a, b)[$]\nf = lambda x: all_[x]",
    "attribute": "def f(x): return x + f.n\nf.n = $",
    "instance": "class A:\n def __call__(s, x): return s.n\nf = A()\nf.n = $",
    "property": "class A:\n @functools.cached_property\n def n(s): return $\nf = lambda x: A().n",
    "named tuple": "class A(collections.namedtuple('A', 'n')):\n def m(s): return $\n"
    "a = A(0)\nf = lambda x: a.m()",
    "enum": "class A(enum.Enum):\n N = $\nf = lambda x: A.N.value",
    "field": "@dataclasses.dataclass\nclass A:\n"
    " n: list = dataclasses.field(default_factory=lambda: [$])\nf = lambda x: A().n",
    "getattr": "def g(): return $\nrules = sys.modules[__name__]\n"
    "f = lambda x: getattr(rules, x)()",
    "generator": "choice = random.Random().choice\nf = lambda x: choice([x, $])",
}


@pytest.fixture
def digest(tmp_path_factory, monkeypatch):
    def of(text):
        path = tmp_path_factory.mktemp("code") / "rules.py"
        path.write_text(IMPORTS + text + "\n")
        spec = importlib.util.spec_from_file_location("rules", path)
        monkeypatch.setitem(sys.modules, "rules", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return CodeDigest(module.f)

    return of


@pytest.mark.parametrize("kind", MODULES)
def test_an_edit_counts_and_a_comment_does_not(digest, kind):
    before, after = (MODULES[kind].replace("$", number) for number in "12")
    commented = "# A comment.\n\n" + before.replace("\n", "  # Another.\n\n")
    assert digest(commented).text == digest(before).text != digest(after).text
    assert digest(before).looks_repeatable == (kind != "generator")
