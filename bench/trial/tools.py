"""The model's tools, which answer as Claude Code's do."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from referee.blocks import Json

TOOL_NAMES = ("Bash", "Read", "Edit", "Write")
LOOPBACK_ONLY = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
_MAX_RESULT_LENGTH = 26_000
_MAX_LINES = 2000
_COMMAND_SECONDS = 200


class ToolError(Exception):
    """The model gets the message as a failed result."""


@dataclass(frozen=True)
class Tools:
    """The tools of one task, which work in its `folder`."""

    folder: Path
    home: Path
    path: str  # where commands are found
    allows_network: bool

    def result_of(self, call: Json) -> Json:
        tools = dict(zip(TOOL_NAMES, (self.bash, self.read, self.edit, self.write), strict=True))
        try:
            if call["name"] not in tools:
                raise ToolError(f"No such tool: {call['name']}")
            text, failed = tools[call["name"]](**call["input"]), False
        except (ToolError, OSError, TypeError, ValueError) as error:  # the last two from bad arguments
            text, failed = str(error), True
        return {"type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": failed}

    def bash(self, command: str, **_: object) -> str:
        isolation = () if self.allows_network else LOOPBACK_ONLY
        done = subprocess.run(
            [*isolation, "timeout", str(_COMMAND_SECONDS), "bash", "-c", command],
            cwd=self.folder,
            env={
                "HOME": str(self.home),
                "LANG": "C.UTF-8",
                "PATH": self.path,
                "PYTHONPATH": f"{self.folder}/src:{self.folder}",
            },
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        text = done.stdout.rstrip("\n") or "(no output)"
        if len(text) > _MAX_RESULT_LENGTH:
            text = text[:_MAX_RESULT_LENGTH] + "\n... [output truncated]"
        if done.returncode:
            raise ToolError(f"Exit code {done.returncode}\n{text}")
        return text

    def read(self, file_path: str, offset: int = 1, limit: int = _MAX_LINES) -> str:
        first = max(1, offset)
        lines = (self.folder / file_path).read_text().split("\n")[first - 1 :][:limit]
        text = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
        if len(text) > _MAX_RESULT_LENGTH:
            raise ToolError(f"Over {_MAX_RESULT_LENGTH} characters. Use offset and limit.")
        return text

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> str:
        path = self.folder / file_path
        text = path.read_text()
        found = text.count(old_string)
        if found == 0 or (found > 1 and not replace_all):
            problem = f"String to replace was found {found} times in the file."
            raise ToolError(f"<tool_use_error>{problem}</tool_use_error>")
        path.write_text(text.replace(old_string, new_string))
        return f"The file {path} has been updated successfully."

    def write(self, file_path: str, content: str) -> str:
        path = self.folder / file_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return f"File created successfully at: {path}"
