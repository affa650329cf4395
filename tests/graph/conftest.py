import pytest

from scrimp.graph import open_graph

SHOP = {
    "shop/cart.py": """\
from shop.money import round_half_even


class Cart:
    def add_item(self, item):
        self.items.append(item)

    def total(self):
        if not self.items:
            raise ValueError("cannot price an empty basket")
        return round_half_even(sum(item.price for item in self.items))
""",
    "shop/money.py": "def round_half_even(amount):\n    return round(amount, 2)\n",
    "shop/invoice.py": "class Invoice:\n    def total(self):\n        return self.net + self.tax\n",
    "shop/shipping.go": "package shop\n\nfunc EstimateDeliveryDays(zone int) int {\n\treturn zone * 2\n}\n",
    "web/login.ts": "export function validateSessionCookie(cookie: string) {\n  return cookie !== '';\n}\n",
    "tests/test_cart.py": "from shop.cart import Cart\n\n\ndef test_add_item():\n    Cart().add_item(1)\n",
    "docs/guide.md": "# Guide\n\n## Gift vouchers\n\nThey expire after a year.\n",
    "data/day.json": '{"refunds": [{"amount_cents": 1200, "customer": "Zebedee"}]}\n',
}


class Project:
    def __init__(self, folder):
        self.root, self.home = folder / "project", folder / "home"
        self.root.mkdir()

    def write(self, files):
        for path, content in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def open(self):
        return open_graph(self.root, self.home)

    def refresh(self):
        with self.open() as graph:
            return graph.refresh()

    def rank(self, query, top=10):
        with self.open() as graph:
            graph.refresh()
            return graph.rank(query, top)

    def paths(self, query):
        return [match.path for match in self.rank(query, 100).matches]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def shop(project):
    return project.write(SHOP)
