"""What a shell remembers from one command to the next."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from scrimp.gates.guard.shell.call import MAX_TEXT, UNKNOWN, Call, Launch, resolve

_REDIRECTS_GIT = ("GIT_DIR", "GIT_WORK_TREE")


@dataclass(slots=True)
class Scope:
    cwd: str
    home: str
    project: str
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # written earlier in this command; never forked
    functions: dict[str, str] = field(default_factory=dict)
    elsewhere: bool = False
    guessed: bool = False

    def __post_init__(self) -> None:
        self.files.setdefault("/dev/null", "")
        self.variables = {"HOME": self.home, "TMPDIR": "/tmp/", "IFS": " ", **self.variables, "PWD": self.cwd}

    def path(self, word: str) -> str:
        return resolve(word, self.cwd, self.home)

    def call(self, words: tuple[str, ...], stdin: str | None = None) -> Call:
        return Call(words, self.cwd, stdin, self.elsewhere, self.guessed)

    def assign(self, name: str, value: str) -> None:
        self.variables[name] = value
        self.elsewhere |= name in _REDIRECTS_GIT

    def write(self, word: str, text: str, append: bool = False) -> None:
        if not (path := self.path(word)).startswith("/dev/"):
            self.files[path] = ((self.files.get(path, "") if append else "") + text)[:MAX_TEXT]

    def fork(self) -> Scope:
        return replace(self)

    def enter(self, launch: Launch) -> Scope:
        """The scope of a program that this shell starts."""
        inner = replace(
            self,
            cwd=UNKNOWN if launch.elsewhere else self.path(launch.folder),
            elsewhere=self.elsewhere or launch.elsewhere,
            guessed=self.guessed or launch.guessed,
        )
        for name, _, value in (assignment.partition("=") for assignment in launch.assignments):
            inner.assign(name, value)
        if launch.parameters:
            inner.variables |= {str(at): value for at, value in enumerate(launch.parameters)}
            inner.variables["@"] = inner.variables["*"] = " ".join(launch.parameters[1:])
        return inner

    def apply(self, call: Call) -> None:
        """Follow the calls that change what later ones mean."""
        if call.program in ("cd", "pushd", "popd"):
            back = self.variables.get("OLDPWD", UNKNOWN)
            target = "-" if call.program == "popd" else next(iter(call.operands), "~")
            self.variables["OLDPWD"] = self.cwd
            self.variables["PWD"] = self.cwd = back if target == "-" else self.path(target)
        elif call.program == "tee":
            for name in call.operands:
                self.write(name, call.stdin or UNKNOWN)
        elif call.program == "read":
            self.variables |= dict.fromkeys(call.operands, (call.stdin or UNKNOWN).strip())
