"""What reaches the terminal: notices, progress and errors, but not TensorFlow's own chatter."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from tf_fair.errors import DataWarning

_STDERR = 2


def console(*, stderr: bool = False) -> Console:
    """Users' text stays text: no markup, emoji codes or highlighting."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str, *, stderr: bool = False, wrap: bool = True) -> None:
    """A command is not wrapped, so that it can be pasted."""
    terminal = console(stderr=stderr)
    plain = "".join(char if char.isprintable() or char == "\n" else " " for char in text)
    terminal.print(plain, soft_wrap=not (wrap and terminal.is_terminal))


def say_topics(titles: Mapping[str, str], findings: Mapping[str, Sequence[str]]) -> None:
    for topic, title in titles.items():
        if findings[topic]:
            say(f"\n{title}: {' '.join(findings[topic])}")


def complain(message: str) -> None:
    say(f"Error: {message}", stderr=True)


def _is_verbose() -> bool:
    return os.environ.get("TF_FAIR_VERBOSE", "") not in ("", "0")


@contextlib.contextmanager
def showing_notices() -> Iterator[None]:
    """Prints each `DataWarning` once, as a sentence."""
    shown: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if str(message) not in shown and (issubclass(category, DataWarning) or _is_verbose()):
            shown.add(str(message))
            say(f"Note: {message}", stderr=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = show
        yield


@contextlib.contextmanager
def quiet_tensorflow() -> Iterator[None]:
    """TensorFlow's C++ code writes to the descriptor itself, some of it before any log level applies."""
    if _is_verbose():
        yield
        return
    with contextlib.ExitStack() as stack:
        sys.stderr.flush()
        terminal = stack.enter_context(
            os.fdopen(os.dup(_STDERR), "w", 1, sys.stderr.encoding, "backslashreplace")
        )
        if sys.stderr is sys.__stderr__:
            stack.enter_context(contextlib.redirect_stderr(terminal))
        stack.callback(os.dup2, terminal.fileno(), _STDERR)
        os.dup2(stack.enter_context(open(os.devnull, "w")).fileno(), _STDERR)  # noqa: PTH123
        stack.callback(logging.disable, logging.NOTSET)
        logging.disable(logging.WARNING)
        yield


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. In a log, one line for each stage and for every tenth of a search."""
    terminal = console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=terminal, transient=True, disable=not terminal.is_terminal) as bar:
        task, logged = bar.add_task("Starting", total=None), set()

        def update(doing: str, done: int, total: int) -> None:
            bar.update(task, description=doing, completed=done, total=total)
            stage = (doing, 10 * done // total if total >= 10 else 0)
            if not terminal.is_terminal and stage not in logged:
                logged.add(stage)
                say(f"{doing}: {done}/{total}" if total >= 10 else doing, stderr=True)

        yield update
