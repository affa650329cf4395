"""What `scrimp --help` and `scrimp expand` cost, beside an empty Python. The best of 20 runs each."""

import sys
import tempfile
from pathlib import Path

from processes import measured, print_costs

from scrimp.core.references import ref_from_hash
from scrimp.store.vault import Vault

with tempfile.TemporaryDirectory() as folder:
    home, text = Path(folder), "a line of the original\n" * 1000
    Vault(home).put("local", ref := ref_from_hash(text.encode()), text)
    scrimp = str(Path(sys.executable).with_name("scrimp"))
    commands = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "scrimp --help": [scrimp, "--help"],
        "scrimp expand": [scrimp, "expand", f"{ref}:1-9", "--home", folder],
    }
    print_costs({name: min(measured(command, home) for _ in range(20)) for name, command in commands.items()})
