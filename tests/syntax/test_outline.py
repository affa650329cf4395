import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.syntax.source import definitions, language_of, outline, split_identifiers

# language: (source, [(name, kind, first, body, last, depth)], a reference, imports)
SAMPLES = {
    "python": (
        "import os.path\nfrom .a import b\nLIMIT = 3\n@final\nclass Cart(Base):\n    @cache\n    def total(\n"
        "        self,\n    ):\n        # why\n        return add(1)\n",
        [("LIMIT", "constant", 3, 3, 3, 0), ("Cart", "class", 4, 5, 11, 0), ("total", "method", 6, 9, 11, 1)],
        "add",
        ("os.path", ".a"),
    ),
    "javascript": (
        "import a from './a';\nexport const pay = (x) => {\n  require('fs');\n};\nclass Cart {\n"
        "  total() {\n    add();\n  }\n  go = () => 1;\n}\n",
        [
            ("pay", "function", 2, 2, 4, 0),
            ("Cart", "class", 5, 5, 10, 0),
            ("total", "method", 6, 6, 8, 1),
            ("go", "method", 9, 9, 9, 1),
        ],
        "add",
        ("./a", "fs"),
    ),
    "typescript": (
        "import {A} from './a';\ninterface Item {\n  cost(): number;\n}\n@Component()\nexport class Cart {\n"
        "  @Input()\n  total(): number {\n    return add();\n  }\n}\n",
        [
            ("Item", "type", 2, 2, 4, 0),
            ("cost", "method", 3, 3, 3, 1),
            ("Cart", "class", 5, 6, 11, 0),
            ("total", "method", 7, 8, 10, 1),
        ],
        "add",
        ("./a",),
    ),
    "tsx": ("function App() {\n  return <p>{add()}</p>;\n}\n", [("App", "function", 1, 1, 3, 0)], "add", ()),
    "go": (
        'package a\nimport "net/http"\nconst Max = 1\ntype Cart struct {\n n int\n}\n'
        "func (c *Cart) Total(\n) int {\n return m.add()\n}\n",
        [("Max", "constant", 3, 3, 3, 0), ("Cart", "type", 4, 4, 6, 0), ("Total", "method", 7, 8, 10, 0)],
        "add",
        ("net/http",),
    ),
    "rust": (
        "use crate::a::{B, C};\n#[derive(Debug)]\nstruct Cart<T> {\n n: T,\n}\nimpl<T> Cart<T> {\n"
        " fn total(&self) {\n  m::add();\n }\n}\n",
        [("Cart", "type", 2, 3, 5, 0), ("Cart", "class", 6, 6, 10, 0), ("total", "method", 7, 7, 9, 1)],
        "add",
        ("crate::a",),
    ),
    "java": (
        "import a.b.C;\nclass Cart {\n static final int MAX = 1;\n @Override\n int total() {\n"
        "  return add();\n }\n}\n",
        [("Cart", "class", 2, 2, 8, 0), ("MAX", "constant", 3, 3, 3, 1), ("total", "method", 4, 5, 7, 1)],
        "add",
        ("a.b.C",),
    ),
    "c": (
        '#include "a.h"\n#define MAX 1\nchar *total(void)\n{\n return add();\n}\n',
        [("MAX", "constant", 2, 2, 2, 0), ("total", "function", 3, 4, 6, 0)],
        "add",
        ("a.h",),
    ),
    "cpp": (
        "#include <map>\ntemplate <class T>\nclass Cart {\n int total();\n};\n"
        "int &Cart::total() {\n add();\n}\n",
        [
            ("Cart", "class", 2, 3, 5, 0),
            ("total", "method", 4, 4, 4, 1),
            ("Cart::total", "function", 6, 6, 8, 0),
        ],
        "add",
        ("map",),
    ),
    "markdown": (
        "---\na: b\n---\n# C#\n```\n# no\n```\n## Use ##\ntext\n\nNext\n====\n",
        [("C#", "heading", 4, 4, 10, 0), ("Use", "heading", 8, 8, 10, 1), ("Next", "heading", 11, 12, 12, 0)],
        None,
        (),
    ),
    "rst": (
        "=====\nTitle\n=====\n\nUse\n===\ntext\n\nNext\n====\n",
        [
            ("Title", "heading", 1, 3, 10, 0),
            ("Use", "heading", 5, 6, 8, 1),
            ("Next", "heading", 9, 10, 10, 1),
        ],
        None,
        (),
    ),
}


@pytest.mark.parametrize("language", SAMPLES)
def test_each_language_gives_definitions_references_and_imports(language):
    source, expected, reference, imports = SAMPLES[language]
    found = outline(source, language)
    assert [
        (d.name, d.kind, d.first_line, d.body_line, d.last_line, d.depth) for d in found.definitions
    ] == expected
    assert reference is None or reference in found.references
    assert found.imports == imports


@pytest.mark.parametrize("language", SAMPLES)
def test_a_file_saved_on_windows_reads_the_same(language):
    source = SAMPLES[language][0]
    assert outline("\ufeff" + source.replace("\n", "\r\n"), language) == outline(source, language)


def test_only_a_line_feed_ends_a_line():
    (found,) = definitions("# a\u2028b\x0cc\x85d\udc80\ndef pay():\n    pass\n", "python")
    assert (found.first_line, found.last_line) == (2, 3)


def test_a_syntax_error_leaves_what_parses():
    source = "def before():\n    pass\n\nx = = 1 $\n\ndef after():\n    pass\n"
    assert {"before", "after"} <= {each.name for each in definitions(source, "python")}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(SAMPLES)), st.integers(0, 200), st.integers(0, 200), st.text(st.characters()))
def test_any_fragment_gives_lines_inside_it(language, start, end, noise):
    source = SAMPLES[language][0]
    text = source[:start] + noise + source[end:]
    for each in definitions(text, language):
        assert each.name
        assert 1 <= each.first_line <= each.body_line <= each.last_line <= text.count("\n") + 1


def test_languages_are_known_by_suffix():
    paths = ["a/b.PY", "C:\\x\\a.tsx", "README.md", "go", "a.py/b"]
    assert [language_of(path) for path in paths] == ["python", "tsx", "markdown", None, None]
    assert definitions("x", "cobol") == []


def test_identifiers_split_into_words():
    assert " ".join(split_identifiers("parseHTTPBody_v2 userIDs MAX_SIZE größeWert getXById")) == (
        "parse http body v 2 user ids max size größe wert get x by id"
    )
