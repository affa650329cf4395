"""Follow a script's control flow: lists, pipelines, branches and loops, in every way that they could run."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import count
from typing import Literal, NamedTuple

from tree_sitter import Node

from scrimp.guard.shell.call import UNKNOWN
from scrimp.guard.shell.state import (
    ERREXIT,
    OUTPUT,
    UNSET,
    KeyKind,
    Scope,
    ShellContext,
    ShellState,
    Values,
    scopes,
)
from scrimp.guard.shell.words import Expander
from scrimp.syntax.shell import Pipeline, PipelineStage, pipelines_of, source_of

_EXACT_ROUNDS = 8

SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
SIMPLE_STATEMENTS = {"command", "variable_assignment", "declaration_command", "unset_command", "test_command"}
_ANY_NUMBER = re.compile(rf"[*?\[{UNKNOWN}]|\.\.\w+\}}")  # a word that stands for none or many


class Ending(NamedTuple):
    """How a statement ends."""

    kind: Literal["next", "return", "exit", "break", "continue", "again"]
    number: int = 0  # the status, or how many loops are left


OK, FAILED, EXIT = Ending("next"), Ending("next", 1), Ending("exit")
BREAK, CONTINUE = Ending("break", 1), Ending("continue", 1)
AGAIN = Ending("again")  # see `repeat`


class Flow(dict[Ending, ShellState]):
    """The ways in which a statement can end, each with the state that it leaves."""

    @classmethod
    def of(cls, state: ShellState, succeeds: bool | None = None) -> Flow:
        """The flow of a statement that goes on to the next. By default it may succeed or fail."""
        endings = (OK, FAILED) if succeeds is None else (OK if succeeds else FAILED,)
        return cls(dict.fromkeys(endings, state))

    def add(self, ending: Ending, state: ShellState | None) -> None:
        if state:
            self[ending] = self[ending].join(state) if ending in self else state

    def merge(self, other: Flow) -> Flow:
        for ending, state in other.items():
            self.add(ending, state)
        return self

    def take(self, *endings: Ending) -> ShellState | None:
        """Remove these endings, and return their joined states."""
        states = [self.pop(ending) for ending in endings if ending in self]
        return reduce(ShellState.join, states) if states else None

    def joined(self) -> ShellState:
        return reduce(ShellState.join, self.values())

    def with_states(self, change: Callable[[ShellState], ShellState]) -> Flow:
        changed = {id(state): state for state in self.values()}
        changed = {key: change(state) for key, state in changed.items()}
        return Flow({ending: changed[id(state)] for ending, state in self.items()})

    def with_endings(self, change: Callable[[Ending], Ending]) -> Flow:
        flow = Flow()
        for ending, state in self.items():
            flow.add(change(ending), state)
        return flow

    def negated(self) -> Flow:
        return self.with_endings(lambda ending: {OK: FAILED, FAILED: OK}.get(ending, ending))

    def after_return(self) -> Flow:
        return self.with_endings(lambda end: Ending("next", end.number) if end.kind == "return" else end)

    def after_loop(self) -> Flow:
        """The loop's own `break` goes on to the next statement, and other jumps have a loop less to leave."""
        done = self.take(OK, FAILED, BREAK)
        flow = self.with_endings(
            lambda end: Ending(end.kind, end.number - 1) if end.kind in ("break", "continue") else end
        )
        return flow.merge(Flow.of(done)) if done else flow


def repeat(turn: Callable[[ShellState], Flow], state: ShellState) -> Flow:
    """Follow `turn`, and again from where it ends with `AGAIN`, until that brings no new values."""
    flow = Flow()
    for rounds in count(1):
        again = flow.merge(turn(state)).take(AGAIN)
        if not again or not (joined := state.join(again)).has_grown(state):
            break
        state = joined if rounds < _EXACT_ROUNDS else joined.widened(state)
    # A loop without end is interrupted at some point.
    return flow or Flow({EXIT: state})


Step = Callable[[ShellState, ShellContext], Flow]


class ControlFlow(ABC):
    """Follows compound statements. A subclass evaluates the simple ones."""

    def __init__(self) -> None:
        self._pipelines: dict[Node, list[Pipeline]] = {}
        self._reached: set[Node | Pipeline] = set()
        self._skipped: dict[Node | Pipeline, Callable[[], Flow]] = {}

    @abstractmethod
    def _script(self, text: str, state: ShellState, context: ShellContext) -> Flow: ...

    @abstractmethod
    def _stage(self, stage: PipelineStage, state: ShellState, context: ShellContext) -> Flow: ...

    @abstractmethod
    def _expander(self, scope: Scope) -> Expander: ...

    def _follow_unreached(self) -> None:
        """Code that seems unreachable is judged too, but leaves no values behind."""
        while self._skipped:
            code, follow = self._skipped.popitem()
            if code not in self._reached:
                follow()

    def _block(self, nodes: Sequence[Node], state: ShellState, context: ShellContext) -> Flow:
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

    def _branch(
        self, nodes: Sequence[Node], state: ShellState | None, before: ShellState, context: ShellContext
    ) -> Flow:
        """A block that runs in `state`, or never if that is None."""
        if state:
            return self._block(nodes, state, context)
        if first := next((node for node in nodes if node.named_child_count), None):
            self._skipped.setdefault(first, partial(self._block, nodes, before, context))
        return Flow()

    def _list(self, node: Node, state: ShellState, context: ShellContext) -> Flow:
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

    def _pipeline(self, pipeline: Pipeline, state: ShellState, context: ShellContext) -> Flow:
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
        is_group = (
            not rest and first.node is not None and first.node.type not in SIMPLE_STATEMENTS | SUBSHELLS
        )
        if FAILED in flow and not (context.tested or is_group) and None not in flow[FAILED].get(ERREXIT):
            flow.add(EXIT, flow.take(FAILED))
        return flow if context.in_trap else flow.with_states(lambda after: self._traps(after, context))

    def _piped(self, stages: Sequence[PipelineStage], state: ShellState, context: ShellContext) -> ShellState:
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

    def _subshell(self, step: Step, state: ShellState, context: ShellContext) -> ShellState:
        return state.after_child(step(state.without(KeyKind.TRAP), context).joined())

    def _traps(self, state: ShellState, context: ShellContext) -> ShellState:
        """A trap may run after any statement. The script goes on after all but the one for `EXIT`."""
        for signal in state.names(KeyKind.TRAP):
            for action in filter(None, state.get((KeyKind.TRAP, signal))):
                flow = self._script(action, state.updated({OUTPUT: UNSET}), replace(context, in_trap=True))
                if signal != "EXIT" and (after := flow.take(OK, FAILED)):
                    state = state.join(after.updated({OUTPUT: state.get(OUTPUT)}))
        return state

    def _if(self, node: Node, state: ShellState, context: ShellContext) -> Flow:
        clauses = [child for child in node.children if child.type in ("elif_clause", "else_clause")]
        flow = Flow()
        undecided: ShellState | None = state
        for clause in (node, *clauses):
            nodes = [child for child in clause.children if not child.type.endswith("_clause")]
            then = next((at for at, child in enumerate(nodes) if child.type == "then"), 0)
            test = self._branch(nodes[:then], undecided, state, replace(context, tested=True))
            chosen, undecided = test.take(OK), test.take(FAILED)
            flow.merge(test).merge(self._branch(nodes[then:], chosen, state, context))
        flow.add(OK, undecided)
        return flow

    def _case(self, node: Node, state: ShellState, context: ShellContext) -> Flow:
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

    def _while(self, node: Node, state: ShellState, context: ShellContext) -> Flow:
        """Also `until`, and `for ((...))`."""
        *head, body = node.children
        context = replace(context, loops=context.loops + 1)

        def turn(start: ShellState) -> Flow:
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

        def turn(choices: Sequence[str], start: ShellState) -> Flow:
            flow = Flow()
            for inner in scopes(start, context):
                inner.assign(source_of(variable) if variable else "", inner.choose(choices))
                flow.merge(self._block([body], inner.state, context))
            flow.add(AGAIN, flow.take(OK, FAILED, CONTINUE))
            return flow

        def any_turns(choices: Sequence[str], start: ShellState) -> Flow:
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
