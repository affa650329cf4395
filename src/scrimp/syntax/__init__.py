"""What a source file defines, uses and imports. Pure: text in, facts out."""

from scrimp.syntax.facts import Definition, Outline
from scrimp.syntax.identifiers import split_identifiers
from scrimp.syntax.languages import language_of
from scrimp.syntax.reader import definitions, outline

__all__ = ["Definition", "Outline", "definitions", "language_of", "outline", "split_identifiers"]
