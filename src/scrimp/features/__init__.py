"""One module or folder for each name that `--apply` takes.

`Feature`, in core/features.py, lists them. Each has a `build(services)` that returns its `Slot`, in
NAME.py or in NAME/slot.py. Those that change an agent's own settings are in agents/tuning.py instead.
"""
