"""One session of Claude Code, as its hooks report it. Commands are only ever text."""

from contextlib import closing

from scrimp.store import open_store
from support.hooks import TRANSCRIPT, fresh_id, shim
from support.waiting import until


class Agent:
    def __init__(self, home, project):
        self.home, self.project, self.session = home, project, fresh_id()

    def configure(self, more="", **gates):
        lines = "".join(f"{gate} = '{mode}'\n" for gate, mode in gates.items())
        (self.home / "config.toml").write_text(f"[gates]\n{lines}{more}")

    def send(self, name, *words, **fields):
        """The reply, with its event's own part merged in."""
        self.call_id = fresh_id()
        ids = {"session_id": self.session, "tool_use_id": self.call_id, "cwd": str(self.project)}
        ids["transcript_path"] = str(TRANSCRIPT)
        reply = shim(self.home, {"hook_event_name": name, **ids, **fields}, "claude", *words) or {}
        return reply | reply.pop("hookSpecificOutput", {})

    def send_as_omp(self, kind, **fields):
        event = {"kind": kind, "session": self.session, "folder": str(self.project), **fields}
        return shim(self.home, event, "omp") or {}

    def prompt(self, words="Go on."):
        return self.send("UserPromptSubmit", prompt=words).get("additionalContext", "")

    def wants(self, command, *words):
        return self.send("PreToolUse", *words, tool_name="Bash", tool_input={"command": command})

    def ran(self, command, output="3 passed"):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.send("PostToolUse", **call, tool_response={"stdout": output}).get("additionalContext", "")

    def failed(self, command, error="Exit code 1\n1 failed in 0.3s", **more):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.send("PostToolUseFailure", **call, error=error, **more).get("additionalContext", "")

    def touch(self, name, tool="Edit"):
        self.send("PostToolUse", tool_name=tool, tool_input={"file_path": str(self.project / name)})

    def stop(self, words="Done.", **more):
        return self.send("Stop", last_assistant_message=words, **more)

    def recorded(self, kind):
        """The gate's decision on the last event."""
        with closing(open_store(self.home)) as store:
            return until(lambda: store.decisions.newest("local", 1, kind=kind, subject=self.call_id))[0]
