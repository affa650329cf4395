"""An offline index of a repository, and the files in it that a task is about."""

from scrimp.graph.code_graph import CodeGraph, find_graph, open_graph, open_saved_graph, refresh_graph
from scrimp.graph.results import Match, Ranking, Summary, Symbol, Usage

__all__ = [
    "CodeGraph",
    "Match",
    "Ranking",
    "Summary",
    "Symbol",
    "Usage",
    "find_graph",
    "open_graph",
    "open_saved_graph",
    "refresh_graph",
]
