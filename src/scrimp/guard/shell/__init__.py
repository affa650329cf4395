"""From the text of a command to the calls that it would make."""
