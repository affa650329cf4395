"""A local decision layer for coding agents.

Every submodule is private: the command line and the HTTP routes are the public interface.
"""

__version__ = "0.1.0"
