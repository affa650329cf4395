import pytest

from scrimp.graph.document import read_document

CSV = "id,customer name,amount\n1,Zebedee,12.50\n2,Ann,3\n"
KEYS = {"refunds": 1, "refunds[].amount_cents": 2, "server": 3, "server.port": 4}
FILES = {
    "a.json": '{"refunds": [\n{"amount_cents": "Zebedee: {"}],\n"server": { // "no": 1\n"port": 80}}\n',
    "a.yaml": "refunds:\n  - amount_cents: 'Zebedee: x'\nserver:\n  port: 80\n",
    "a.toml": '[[refunds]]\namount_cents = "Zebedee = ["\n[server]\nport = 80\n',
}


def names(project, path, content):
    project.write({path: content})
    return {symbol.name: symbol.first_line for symbol in read_document(project.root, path).symbols}


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_key_paths_and_their_lines(project, path, mark, newline):
    assert names(project, path, mark + FILES[path].replace("\n", newline)) == KEYS


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        ("cut.json", '{"a": {"b": 1, "c', ["a", "a.b"]),
        ("escaped.json", '{"n\\u00e9e": 1, "\\ud800": 2}', ["née", "?"]),
        ("rows.jsonl", '{"a": 1}\n{"a": 2, "b": 3}\n', ["a", "b"]),
        (
            "chart.yaml",
            "{{- if .on }}\nkind: Job\nspec:\n\tbad: 1\nmeta:\n  name: x\n",
            ["kind", "spec", "meta", "meta.name"],
        ),
        ("deep.toml", "a." * 300 + "a = 1\nb = 2\n", ["b"]),
        ("broken.toml", "a = 1\nb = = 2\nc = 3\n", ["a", "c"]),
        (
            "a.sql",
            "CREATE TABLE IF NOT EXISTS \"pay\" (x);\nINSERT INTO log VALUES ('from me');",
            ["pay", "log"],
        ),
        ("headless.csv", "1,Zebedee,12.50\n2,Ann,3\n", []),
    ],
)
def test_an_odd_file_gives_what_can_be_read(project, path, content, expected):
    assert list(names(project, path, content)) == expected


@pytest.mark.parametrize(
    "saved",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t"),
        "sep=;\n" + CSV.replace(",", ";"),
        "Refunds, March\n\n" + CSV,
        "Refunds,,\n,,\n" + CSV,
        CSV.replace("Ann", "Ann\0"),
        CSV + "3,Bo,4\n" * 200_000,
    ],
    ids=["plain", "windows", "semicolons", "tabs", "sep", "title", "padded title", "nul", "large"],
)
def test_a_table_as_people_save_it(project, saved):
    assert list(names(project, "a.csv", saved)) == ["id", "customer name", "amount"]


def test_values_stay_out_of_the_index(project):
    others = {"a.csv": CSV, "a.sql": "INSERT INTO t VALUES ('Zebedee');", ".env": "KEY=Zebedee\n"}
    project.write(FILES | others)
    assert project.paths("Zebedee") == []
    assert len(project.paths("amount")) == 4
    (index,) = (project.home / "graphs").iterdir()
    assert b"zebed" not in index.read_bytes().lower()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("rows", [2, 100_000])
def test_a_table_is_read_as_windows_saves_it(project, encoding, rows):
    project.write({"orders.csv": ("kunde;größe\r\n" + "öööööö;1\r\n" * rows).encode(encoding)})
    assert project.paths("größe") == ["orders.csv"]
