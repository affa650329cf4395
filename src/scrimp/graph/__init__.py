"""An offline index of a repository, and the files in it that a task is about."""

from scrimp.graph.code_graph import CodeGraph, open_graph, open_saved_graph
from scrimp.graph.results import Match, Ranking, Summary, Symbol, Usage

__all__ = ["CodeGraph", "Match", "Ranking", "Summary", "Symbol", "Usage", "open_graph", "open_saved_graph"]
