"""One module or folder for each name that `--apply` takes.

`Feature`, in core/features.py, lists them. Each has a `build(services)` that returns its `Slot`, in
NAME.py or in NAME/slot.py.
"""
