"""Fetch and run the local models. Importing this package turns its dependencies' telemetry off."""

import os

# onnxruntime reports its start-up on import, before its own switch can be called.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
