"""An offline index of a repository, and the files in it that a task is about.

`files` lists them, `document` reads each, and `index` stores it. `ranking` scores them against a `query`,
by the signals in `lexical` and `references`.
"""

from scrimp.graph.code_graph import CodeGraph, find_graph, open_graph, open_saved_graph, refresh_graph
from scrimp.graph.results import IndexSummary, Match, NameUsage, Ranking, Symbol

__all__ = [
    "CodeGraph",
    "IndexSummary",
    "Match",
    "NameUsage",
    "Ranking",
    "Symbol",
    "find_graph",
    "open_graph",
    "open_saved_graph",
    "refresh_graph",
]
