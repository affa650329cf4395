"""Files and logs for the codecs to shorten."""

import random

SHAPES = {
    "py": ("def {}(total):", "    total = total * {} + len(str(total))", ""),
    "js": ("function {}(total) {{", "  total = total * {} + String(total).length;", "}"),
    "ts": ("export function {}(total: number) {{", "  total = total * {} + String(total).length;", "}"),
    "go": ("func {}(total int) {{", "\ttotal = total*{} + len(string(total))", "}"),
    "rs": ("fn {}(mut total: u64) {{", "    total = total * {} + total.pow(2) + 1;", "}"),
    "java": ("  static void {}(int total) {{", "    total = total * {} + total % 7 + 1;", "  }"),
    "c": ("void {}(int total) {{", "  total = total * {} + sizeof(total) + 1;", "}"),
    "cpp": ("void Rates::{}(int total) {{", "  total = total * {} + sizeof(total) + 1;", "}"),
}


def source(suffix="py", functions=30):
    header, line, closing = SHAPES[suffix]
    lines = []
    for n in range(functions):
        lines += [header.format(f"tier_{n}"), *(line.format(n * 100 + k) for k in range(14)), closing]
    return "\n".join(["class Rates {", *lines, "}"] if suffix == "java" else lines) + "\n"


def numbered(text, style="{}\t{}"):
    return "".join(style.format(n, line) + "\n" for n, line in enumerate(text.splitlines(), 1))


WORDS = [
    "load",
    "parse",
    "merge",
    "write",
    "index",
    "cache",
    "route",
    "queue",
    "batch",
    "shard",
    "fetch",
    "sync",
    "build",
    "stage",
    "clean",
    "scan",
]


def chatter(lines, seed=0):
    """Lines of a log that no codec knows, and that differ in their words."""
    draw = random.Random(seed)
    return [
        f"[info] {' '.join(draw.choices(WORDS, k=3))} took {draw.randint(1, 999)}ms" for _ in range(lines)
    ]


def diff(path, lines):
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1,400 @@\n" + "".join(lines)
