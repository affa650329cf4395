"""Coding agents: launch them through the proxy, and install their hooks.

Each agent is one module or folder with a subclass of `base.Agent`, and is listed in `registry`.
Installed hooks hold the paths of the scripts in `hosts/clients`, so those must not move.
"""
