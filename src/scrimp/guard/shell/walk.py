"""Follow every way in which a command could run, collecting the calls."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from scrimp.guard.shell.builtins import note_disk_changes, run_builtin
from scrimp.guard.shell.call import MAX_TEXT, MAX_WORDS, UNKNOWN, Call, Launch, TooComplexError
from scrimp.guard.shell.flow import AGAIN, CONTINUE, EXIT, FAILED, OK, Flow, repeat
from scrimp.guard.shell.launchers import launches_of
from scrimp.guard.shell.output import output_of
from scrimp.guard.shell.powershell import parse_bash_or_powershell
from scrimp.guard.shell.redirects import read_redirects
from scrimp.guard.shell.scope import Context, Scope, scopes
from scrimp.guard.shell.state import (
    ERREXIT,
    OUTPUT,
    PARAMETERS,
    UNSET,
    Key,
    Kind,
    Location,
    State,
    Values,
    array,
    concatenated,
    union,
)
from scrimp.guard.shell.words import Expander
from scrimp.syntax.shell import Pipeline, PipelineStage, pipelines_of, source_of, word_nodes

_MAX_PARSED = 4 * MAX_TEXT
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_SIMPLE = {"command", "variable_assignment", "declaration_command", "unset_command", "test_command"}
_ANY_NUMBER = re.compile(rf"[*?\[{UNKNOWN}]|\.\.\w+\}}")  # a word that stands for none or many

Step = Callable[[State, Context], Flow]


class Walk:
    """`calls` keeps what was found even when `follow` gives up.

    `guess` says what a call might start, where it is not known to start anything.
    """

    def __init__(self, guess: Callable[[Call], Iterable[Launch]]) -> None:
        self._guess = guess
        self.calls: dict[Call, None] = {}
        self.misparsed: list[str] = []
        self._parsed = 0
        self._trees: dict[str, Node] = {}
        self._pipelines: dict[Node, list[Pipeline]] = {}
        self._functions: dict[str, Node] = {}
        self._reached: set[Node | Pipeline] = set()
        self._skipped: dict[Node | Pipeline, Callable[[], Flow]] = {}

    def follow(self, text: str, cwd: str, context: Context) -> None:
        self._script(text, State((Location(cwd),)), context)
        # Code that seems unreachable is judged too, but leaves no values behind.
        while self._skipped:
            code, follow = self._skipped.popitem()
            if code not in self._reached:
                follow()
        # The grammar may have swallowed a command in text that it could not parse.
        for piece in dict.fromkeys(re.split(r"[;&|\n]", "\n".join(self.misparsed))):
            self._script(piece, State((Location(cwd),)), replace(context, guessed=True))

    def _script(self, text: str, state: State, context: Context) -> Flow:
        if text not in self._trees:
            self._parsed += len(text)
            if self._parsed > _MAX_PARSED:
                raise TooComplexError
            self._trees[text] = parse_bash_or_powershell(text)
        root = self._trees[text]
        if root.has_error and not context.guessed and text not in self.misparsed:
            self.misparsed.append(text)
        return self._block(root.children, state, context)

    # Control flow

    def _block(self, nodes: Sequence[Node], state: State, context: Context) -> Flow:
        flow = Flow.of(state, True)
        if context.last_status is not None:
            context = replace(context, last_status=None)
        for at, node in enumerate(nodes):
            if not node.named_child_count:
                continue
            if not (live := flow.take(OK, FAILED)):
                self._skipped.setdefault(node, partial(self._block, nodes[at:], state, context))
                break
            state = live
            if at + 1 < len(nodes) and nodes[at + 1].type == "&":
                flow.add(OK, self._subshell(partial(self._list, node), state, context))
            else:
                flow.merge(self._list(node, state, context))
        return flow

    def _branch(self, nodes: Sequence[Node], state: State | None, before: State, context: Context) -> Flow:
        """A block that runs in `state`, or never if that is None."""
        if state:
            return self._block(nodes, state, context)
        if first := next((node for node in nodes if node.named_child_count), None):
            self._skipped.setdefault(first, partial(self._block, nodes, before, context))
        return Flow()

    def _list(self, node: Node, state: State, context: Context) -> Flow:
        self._reached.add(node)
        if node not in self._pipelines:
            self._pipelines[node] = pipelines_of(node)
        pipelines = self._pipelines[node]
        flow = Flow.of(state, True)
        for pipeline in pipelines:
            endings = {"&&": (OK,), "||": (FAILED,)}.get(pipeline.operator, (OK, FAILED))
            inner = context
            if len(pipelines) > 1 or pipeline.negated:
                tested = context.tested or pipeline.negated or pipeline is not pipelines[-1]
                status = endings[0].number if len(endings) == 1 else None
                inner = replace(context, tested=tested, last_status=status)
            if live := flow.take(*endings):
                flow.merge(self._pipeline(pipeline, state := live, inner))
            else:
                self._skipped.setdefault(pipeline, partial(self._pipeline, pipeline, state, inner))
        return flow

    def _pipeline(self, pipeline: Pipeline, state: State, context: Context) -> Flow:
        self._reached.add(pipeline)
        first, *rest = pipeline.stages
        flow = (
            Flow.of(self._piped(pipeline.stages, state, context))
            if rest
            else self._stage(first, state, context)
        )
        if pipeline.negated:
            flow = flow.negated()
        # `set -e` has already had its say on the commands inside a group, a branch or a loop.
        is_group = not rest and first.node is not None and first.node.type not in _SIMPLE | _SUBSHELLS
        if FAILED in flow and not (context.tested or is_group) and None not in flow[FAILED].get(ERREXIT):
            flow.add(EXIT, flow.take(FAILED))
        return flow if context.in_trap else flow.with_states(lambda after: self._traps(after, context))

    def _piped(self, stages: Sequence[PipelineStage], state: State, context: Context) -> State:
        inputs: Values = (context.stdin,)
        outer = state.get(OUTPUT)
        for stage in stages:
            start = state.updated({OUTPUT: outer if stage is stages[-1] else ("",)})
            ends = Flow()
            for stdin in inputs:
                ends.add(
                    OK, self._subshell(partial(self._stage, stage), start, replace(context, stdin=stdin))
                )
            state = ends[OK]
            inputs = state.get(OUTPUT)
        return state

    def _subshell(self, step: Step, state: State, context: Context) -> State:
        return state.after_child(step(state.without(Kind.TRAP), context).joined())

    def _traps(self, state: State, context: Context) -> State:
        """A trap may run after any statement. The script goes on after all but the one for `EXIT`."""
        for signal in state.names(Kind.TRAP):
            for action in filter(None, state.get((Kind.TRAP, signal))):
                flow = self._script(action, state.updated({OUTPUT: UNSET}), replace(context, in_trap=True))
                if signal != "EXIT" and (after := flow.take(OK, FAILED)):
                    state = state.join(after.updated({OUTPUT: state.get(OUTPUT)}))
        return state

    def _if(self, node: Node, state: State, context: Context) -> Flow:
        clauses = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        flow = Flow()
        undecided: State | None = state
        for clause in (node, *clauses):
            nodes = [child for child in clause.children if not child.type.endswith("_clause")]
            then = next((at for at, child in enumerate(nodes) if child.type == "then"), 0)
            test = self._branch(nodes[:then], undecided, state, replace(context, tested=True))
            chosen, undecided = test.take(OK), test.take(FAILED)
            flow.merge(test).merge(self._branch(nodes[then:], chosen, state, context))
        flow.add(OK, undecided)
        return flow

    def _case(self, node: Node, state: State, context: Context) -> Flow:
        items = [child for child in node.children if child.type == "case_item"]
        head = [child for child in node.children if child.type != "case_item"]
        state = self._block(head, state, context).joined()
        flow, start = Flow(), state
        for item in items:
            ends = self._block(item.children, start, context)
            if item.child_by_field_name("fallthrough"):
                start = start.join(ends.joined())
            flow.merge(ends)
        if not any(value.text == b"*" for item in items for value in item.children_by_field_name("value")):
            flow.add(OK, state)
        return flow

    def _while(self, node: Node, state: State, context: Context) -> Flow:
        """Also `until`, and `for ((...))`."""
        *head, body = node.children
        context = replace(context, loops=context.loops + 1)

        def turn(start: State) -> Flow:
            flow = self._block(head, start, replace(context, tested=True))
            if node.type == "c_style_for_statement":
                flow = Flow.of(flow.joined())
            entered = flow.take(FAILED if head[0].type == "until" else OK)
            ends = self._branch([body], entered, start, context)
            flow.add(AGAIN, flow.take(CONTINUE))
            flow.add(AGAIN, ends.take(OK, FAILED, CONTINUE))
            return flow.merge(ends)

        return repeat(turn, state).after_loop()

    def _for(self, node: Node, scope: Scope) -> Flow:
        """Also `select`."""
        variable, body = node.child_by_field_name("variable"), node.children[-1]
        context = replace(scope.context, loops=scope.context.loops + 1)
        expander = self._expander(scope)
        listed = any(child.type == "in" for child in node.children)
        words = expander.words(node.children_by_field_name("value")) if listed else expander.parameters()

        def turn(choices: Sequence[str], start: State) -> Flow:
            flow = Flow()
            for inner in scopes(start, context):
                inner.assign(source_of(variable) if variable else "", inner.choose(choices))
                flow.merge(self._block([body], inner.state, context))
            flow.add(AGAIN, flow.take(OK, FAILED, CONTINUE))
            return flow

        def any_turns(choices: Sequence[str], start: State) -> Flow:
            return repeat(lambda again: turn(choices, again).merge(Flow({OK: again})), start)

        if node.children[0].type == "select" or not words:
            return any_turns(words or [UNKNOWN], scope.state).after_loop()
        flow = Flow({OK: scope.state})
        for word in words:
            # Even after a `break`, the remaining words are judged.
            live = flow.take(OK, AGAIN)
            ends = (any_turns if _ANY_NUMBER.search(word) else turn)([word], live or scope.state)
            if live:
                flow.merge(ends)
        flow.add(OK, flow.take(AGAIN))
        return flow.after_loop()

    # Statements

    def _stage(self, stage: PipelineStage, state: State, context: Context) -> Flow:
        flow = Flow()
        for scope in scopes(state, context):
            context.budget.spend(1 + len(state.values) // 20)
            if stage.redirects:
                flow.merge(self._redirected(stage, scope))
            elif stage.node:
                flow.merge(self._statement(stage.node, scope, ()))
        return flow

    def _redirected(self, stage: PipelineStage, scope: Scope) -> Flow:
        redirects = read_redirects(stage.redirects, self._expander(scope), scope)
        if redirects.stdin is not None:
            scope.context = replace(scope.context, stdin=redirects.stdin)
        for script in redirects.unparsed:
            self._script(script, scope.state, scope.context)
        self.calls |= dict.fromkeys(map(scope.call, redirects.writes))
        files = [write for write in redirects.writes if not scope.path(write[1]).startswith("/dev/")]
        outer = scope.state.get(OUTPUT)
        if files:
            scope.set(OUTPUT, "")
        flow = self._statement(stage.node, scope, redirects.words) if stage.node else Flow.of(scope.state)
        if files:
            is_simple = stage.node is None or stage.node.type == "command"
            return flow.with_states(lambda state: self._written(files, is_simple, outer, state, scope))
        return flow

    def _written(
        self, files: Sequence[tuple[str, str]], is_simple: bool, outer: Values, state: State, scope: Scope
    ) -> State:
        printed = state.get(OUTPUT)
        for operator, target in files:
            key = (Kind.FILE, scope.path(target))
            state = state.updated(
                {key: concatenated(state.get(key), printed) if operator == ">>" else printed}
            )
            if operator == ">" and is_simple and not all(text and text.strip() for text in printed):
                self.calls[scope.call(("<empty>", target))] = None
        return state.updated({OUTPUT: outer}).printing(printed)

    def _statement(self, node: Node, scope: Scope, extra: Sequence[str]) -> Flow:
        state, context = scope.state, scope.context
        match node.type:
            case kind if kind in _SIMPLE:
                context.budget.spend((node.end_byte - node.start_byte) // 200)
                return self._simple(node, scope, extra)
            case "if_statement":
                return self._if(node, state, context)
            case "case_statement":
                return self._case(node, state, context)
            case "while_statement" | "c_style_for_statement":
                return self._while(node, state, context)
            case "for_statement":
                return self._for(node, scope)
            case "function_definition":
                return self._define(node, scope)
            case kind if kind in _SUBSHELLS:
                return Flow.of(self._subshell(partial(self._block, node.children), state, context))
        flow = self._block(node.children, state, context)
        if OK in flow and not source_of(node).startswith(("{", "do")) and node.type != "variable_assignments":
            flow.add(FAILED, flow[OK])  # such as `((n > 1))`
        return flow

    def _simple(self, node: Node, scope: Scope, extra: Sequence[str]) -> Flow:
        expander = self._expander(scope)
        if node.type == "command":
            return self._command(node, scope, extra)
        if node.type == "variable_assignment":
            scope.apply_assignment(expander.text(node))
            return Flow.of(scope.state, None if re.search(r"\$\(|`", source_of(node)) else True)
        parts = word_nodes(node)
        splits = not source_of(node).startswith("[[")
        words = (*(expander.words(parts) if splits else map(expander.text, parts)), *extra)
        return run_builtin(Call(words, UNKNOWN), scope) or Flow.of(scope.state)

    def _command(self, node: Node, scope: Scope, extra: Sequence[str]) -> Flow:
        expander = self._expander(scope)
        parts = [child for child in node.named_children if not child.type.endswith("_redirect")]
        scope.context.budget.spend(len(parts) // 5)
        words = (*expander.words(part for part in parts if part.type != "variable_assignment"), *extra)
        outer: dict[Key, Values] = {}
        for part in parts:
            if part.type == "variable_assignment":
                assignment = expander.text(part)
                name = re.split(r"\W", assignment)[0]
                outer = {
                    (kind, name): scope.state.get((kind, name)) for kind in (Kind.VARIABLE, Kind.EXPORTED)
                } | outer
                scope.export(assignment)
        flow = self._run(words, scope)
        # Assignments before a command last only as long as it runs.
        return flow.with_states(lambda state: state.updated(outer)) if outer and words else flow

    def _run(self, words: tuple[str, ...], scope: Scope, finds_functions: bool = True) -> Flow:
        scope.context.budget.spend(
            1 + len(words) // 5 + (sum(map(len, words)) + len(scope.context.stdin or "")) // 500
        )
        if len(words) > MAX_WORDS:
            raise TooComplexError
        if not words:
            return Flow.of(scope.state)
        context = scope.context
        call = scope.call(words, context.stdin)
        self.calls[call] = None
        if finds_functions and words[0] not in context.aliases:
            alias = scope.get((Kind.ALIAS, words[0]))
            # Whether aliases are expanded depends on the shell and its options.
            if alias and scope.choose((True, False)):
                inner = replace(context, aliases=(*context.aliases, words[0]))
                return self._script(f"{alias} {shlex.join(call.args)}", scope.state, inner)
        if finds_functions and (function := scope.get((Kind.FUNCTION, words[0]))):
            return self._invoke(function, array(call.args), scope.state, context)
        return run_builtin(call, scope) or self._program(call, scope)

    def _program(self, call: Call, scope: Scope) -> Flow:
        launches = list(launches_of(call, scope))
        if not (launches or call.guessed):
            for launch in self._guess(call):
                self._child(launch, scope)
        note_disk_changes(call, scope)
        before = scope.state.get(OUTPUT)
        for launch in launches:
            if launch.same_shell and "/" not in call.words[0]:
                return self._in_this_shell(launch, call, scope)
            scope.state = self._child(launch, scope)
        if before != UNSET and scope.state.get(OUTPUT) == before:
            printed = output_of(call, scope)
            scope.state = scope.state.printing([printed])
        return Flow.of(scope.state, True if call.program in ("echo", "printf") else None)

    # Functions, and commands that run others

    def _define(self, node: Node, scope: Scope) -> Flow:
        """Its body is judged here too, with unknown arguments, since a later command may call it."""
        name, function = source_of(node.named_children[0]), str(node.id)
        if re.search(rf"(?<![\w-]){re.escape(name)}\s*\|\s*{re.escape(name)}\s*&", source_of(node)):
            self.calls[scope.call(("<fork-bomb>",))] = None
        self._functions[function] = node.child_by_field_name("body") or node.named_children[-1]
        scope.set((Kind.FUNCTION, name), function)
        self._invoke(function, UNKNOWN, scope.state.without(Kind.TRAP), replace(scope.context, stdin=None))
        return Flow.of(scope.state, True)

    def _invoke(self, function: str, parameters: str, state: State, context: Context) -> Flow:
        """Recursion is followed as a loop: a nested call may begin or end in any state seen so far."""
        if function not in self._functions:
            raise TooComplexError
        entry = state.updated({PARAMETERS: (parameters,)})
        own = {PARAMETERS: state.get(PARAMETERS)}
        if entries := context.entries.get(function):
            entries.append(entry)
            return Flow.of(state.join(entries[0].updated(own)))

        def turn(start: State) -> Flow:
            entries = [start]
            inner = replace(
                context, function=function, loops=0, entries={**context.entries, function: entries}
            )
            flow = self._block([self._functions[function]], start, inner).after_return()
            for nested in entries[1:]:
                flow.add(AGAIN, nested.join(flow.joined()))
            return flow

        return repeat(turn, entry).with_states(lambda end: _without_locals(function, end).updated(own))

    def _in_this_shell(self, launch: Launch, call: Call, scope: Scope) -> Flow:
        if not isinstance(launch.command, str):
            return self._run(
                launch.command, scope, finds_functions=call.program not in ("command", "builtin")
            )
        state, context = scope.state, replace(scope.context, stdin=launch.stdin)
        if launch.command.lstrip().startswith(UNKNOWN):
            state = state.doubting(state.names(Kind.VARIABLE))
        if call.program == "eval":
            return self._script(launch.command, state, context)
        own = {PARAMETERS: state.get(PARAMETERS)} if launch.parameters[1:] else {}
        state = state.updated(dict.fromkeys(own, (array(launch.parameters[1:]),)))
        flow = self._script(launch.command, state, replace(context, function=context.function or "source"))
        return flow.after_return().with_states(lambda end: end.updated(own))

    def _child(self, launch: Launch, scope: Scope) -> State:
        """The state of this shell after it has started a program."""
        outer = scope.context
        elsewhere, guessed = outer.elsewhere or launch.elsewhere, outer.guessed or launch.guessed
        context = Context(
            outer.home, outer.project, outer.budget, launch.stdin, elsewhere, guessed, entries=outer.entries
        )
        cwd = scope.cwd if launch.folder == "." else scope.path(launch.folder)
        location = Location(
            UNKNOWN if launch.elsewhere else cwd, after_failed_cd=scope.location.after_failed_cd
        )
        start = State((location,), scope.state.values).without(
            Kind.TRAP, Kind.ALIAS, Kind.OPTION, Kind.READONLY
        )
        if launch.elsewhere or launch.resets_environment:
            start = start.without(Kind.EXPORTED)
        flow = Flow()
        for inner in scopes(start, context):
            for assignment in launch.assignments:
                inner.export(assignment)
            if isinstance(launch.command, str):
                flow.merge(self._script(launch.command, _new_shell(launch, inner.state), context))
            else:
                flow.merge(self._run(launch.command, inner, finds_functions=False))
        return scope.state.after_child(flow.joined())

    def _expander(self, scope: Scope) -> Expander:
        def substitute(node: Node) -> str:
            start = scope.state.updated({OUTPUT: ("",), ERREXIT: UNSET})
            step: Step = partial(self._block, node.children)
            if (source := source_of(node).strip()).startswith("`") and "\\`" in source:
                step = partial(self._script, re.sub(r"\\([`$\\])", r"\1", source[1:-1]))
            end = self._subshell(step, start, scope.context)
            scope.state = scope.state.after_child(end.updated({OUTPUT: scope.state.get(OUTPUT)}))
            return scope.choose_text(end.get(OUTPUT)) or ""

        return Expander(scope, substitute)


def _new_shell(launch: Launch, state: State) -> State:
    """A variable that this command did not export may or may not reach a new shell."""
    private = [name for name in state.names(Kind.VARIABLE) if None in state.get((Kind.EXPORTED, name))]
    parameters = array(launch.parameters[1:]) if launch.parameters else UNKNOWN
    return state.doubting(name for name in private if name not in ("HOME", "TMPDIR")).updated(
        {
            PARAMETERS: (parameters,),
            (Kind.VARIABLE, "0"): launch.parameters[:1] or UNSET,
            ERREXIT: ("on",) if launch.errexit else UNSET,
        }
    )


def _without_locals(function: str, state: State) -> State:
    changes: dict[Key, Values] = {}
    for shadowed in state.names(Kind.SHADOWED):
        owner, _, name = shadowed.partition(" ")
        if owner == function:
            hidden, key = state.get((Kind.SHADOWED, shadowed)), (Kind.VARIABLE, name)
            restored = tuple(value for value in hidden if value is not None)
            changes[key] = union(restored, state.get(key)) if None in hidden else restored
            changes[Kind.SHADOWED, shadowed] = changes[Kind.REFERENCE, name] = UNSET
    return state.updated(changes)
