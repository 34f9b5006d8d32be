"""One SSH connection to a switch: a modal command line, or a shell.

It is OpenSSH's, so whatever lets `ssh` reach a switch, such as a jump host, an agent or an old cipher
in ssh_config, holds here too.
"""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import selectors
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Sequence

from ..core import commands
from ..core.refusal import Refusal
from . import limits
from .names import printable

FILE = "{file}"  # in a shell command, stands for a temporary file
_ESCAPES = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|[=>])|[\r\0\x07]|\x08+( +\x08+)?")
_PAGER = re.compile(r" ?-+ ?\(?more[^-\n]*\)? ?-+ ?$|lines \d+-\d+\S* ?$", re.IGNORECASE)
# A jump host asks through the same program, and must not be given the switch's password.
_ASKPASS = """#!/bin/sh
case $1 in *"@$SHORTTAIL_HOST'"* | *"@$SHORTTAIL_HOST)"* | [Pp]assword*) printf '%s\\n' "$SHORTTAIL_PASSWORD" ;; *) exit 1 ;; esac
"""
_REMEDIES = {
    "IDENTIFICATION HAS CHANGED": "Find out why its host key changed, then update known_hosts",
    "Host key verification failed": "Check its host key, then accept it by logging in once with ssh",
    "Permission denied": "Check ansible_user, and its key or ansible_password",
    "": "Check that ssh reaches it",
}


class Unreachable(Refusal):
    """No connection, or no more of it. What was last sent may or may not have been carried out."""


class Rejected(Refusal):
    """The switch answered a command with an error."""


@dataclass(frozen=True)
class Login:
    host: str
    port: int | None = None
    user: str | None = None
    private_key_file: str | None = None
    ssh_args: str = ""
    ssh_executable: str = "ssh"
    timeout: int = 120  # for one command
    password: str | None = field(default=None, repr=False)
    become_password: str | None = field(default=None, repr=False)

    def command(self) -> list[str]:
        # ssh keeps the first value that it is given for an option.
        firm = ["StrictHostKeyChecking=yes", "ControlPath=none", "NumberOfPasswordPrompts=1"]
        firm.append(f"BatchMode={'no' if self.password else 'yes'}")
        usual = ["ConnectTimeout=20", "ServerAliveInterval=15", "LogLevel=ERROR"]
        try:
            theirs = shlex.split(self.ssh_args)
        except ValueError as error:
            raise Refusal(
                f"Its SSH arguments cannot be read: {error}", "Quote them as for a shell"
            ) from None
        words = [self.ssh_executable, *(f"-o{each}" for each in firm)]
        for flag, value in (("-p", self.port), ("-l", self.user), ("-i", self.private_key_file)):
            words += [flag, str(value)] if value else []
        return [*words, *theirs, *(f"-o{each}" for each in usual)]

    def resolved(self) -> dict[str, str]:
        """What ssh makes of this and of its own configuration. It contacts nothing."""
        try:
            outcome = commands.run([*self.command(), "-G", "--", self.host], 30)
        except OSError as error:
            raise Unreachable(f"ssh cannot be run ({error})", "Install OpenSSH's client") from None
        if outcome.status != 0:
            cause = commands.cause_in(outcome.output)
            raise Unreachable(f"ssh refuses its settings ({cause})", "Check its SSH arguments")
        return dict(re.findall(r"(?m)^(\w+) (.*\S)", outcome.output))


@dataclass(frozen=True)
class Dialect:
    """A modal command line gives no exit status, so its text is all there is."""

    errors: str
    first_commands: tuple[str, ...]
    enables: bool = False
    around_prompt: str = r"(?!)"  # lines that belong to the prompt


class Pipe:
    def __init__(self, login: Login, options: Sequence[str], remote: Sequence[str]) -> None:
        self.timeout, self._held = login.timeout, contextlib.ExitStack()
        self._errors = self._held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [*login.command(), *options, "--", login.host, *remote],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env={**os.environ, **self._asking(login)},
                start_new_session=True,
            )
        except OSError as error:
            self._held.close()
            raise Unreachable(f"ssh cannot be run ({error})", "Install OpenSSH's client") from None
        assert self._process.stdin and self._process.stdout
        self._in, self._out = self._process.stdin.fileno(), self._process.stdout.fileno()
        os.set_blocking(self._in, False)

    def _asking(self, login: Login) -> dict[str, str]:
        if not login.password:
            return {}
        names = login.resolved()
        program = Path(self._held.enter_context(tempfile.TemporaryDirectory()), "askpass")
        program.write_text(_ASKPASS)
        program.chmod(0o700)
        return {
            "SSH_ASKPASS": str(program),
            "SSH_ASKPASS_REQUIRE": "force",
            "DISPLAY": os.environ.get("DISPLAY", "none"),
            "SHORTTAIL_HOST": names.get("hostkeyalias") or names.get("hostname", login.host),
            "SHORTTAIL_PASSWORD": login.password,
        }

    def _ended(self, during: str) -> Unreachable:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip()
        last = printable(said.splitlines()[-1].strip().rstrip(".")) if said else "no reason given"
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if sign in said)
        return Unreachable(f"the connection ended {during} ({last})", remedy)

    def exchange(
        self, text: str, is_whole: Callable[[bytearray], bool], during: str, seconds: int = 0
    ) -> str:
        """Sends `text`, and reads until the answer is whole. `during` must hold no secret."""
        unsent, received = text.encode(), bytearray()
        seconds = max(seconds, self.timeout)
        end = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            selector.register(self._out, selectors.EVENT_READ)
            selector.register(self._in, selectors.EVENT_WRITE)
            while time.monotonic() < end:
                for ready, _ in selector.select(end - time.monotonic()):
                    if ready.fd == self._in:
                        try:
                            unsent = unsent[os.write(self._in, unsent) :]
                        except BrokenPipeError:
                            raise self._ended(during) from None
                        if not unsent:
                            selector.unregister(self._in)
                        continue
                    chunk = os.read(self._out, 1 << 16)
                    if not chunk:
                        raise self._ended(during)
                    received += chunk
                    limits.check_size(received)
                    if is_whole(received):
                        return received.decode(errors="replace")
        raise Unreachable(
            f"it gave no answer within {seconds} s {during}",
            "Check its platform, or raise ansible_command_timeout",
        )

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with self._held, contextlib.suppress(BrokenPipeError), self._process:
            pass


def _last_line(received: bytearray) -> str:
    return _ESCAPES.sub("", received[-600:].decode(errors="replace")).rpartition("\n")[2]


def _rejection(command: str, said: str) -> Rejected:
    return Rejected(
        f"it refused `{printable(command, 160)}`: {printable(said.strip().rstrip('.'), 400)}",
        "Check that its release has this command, and that the account may use it",
    )


class Terminal:
    _ANY_PROMPT = re.compile(r"([\w][\w.@:/-]*)(?: \[[^\]]*\])? ?(?:\([^)]*\))? ?([>#]) ?")

    def __init__(self, pipe: Pipe, dialect: Dialect, enable_password: str | None) -> None:
        self._pipe, self._dialect = pipe, dialect
        self._name = self._sign = ""
        pipe.exchange("", self._at_prompt, "before its first prompt")
        if dialect.enables and self._sign == ">":
            self._enable(enable_password)
        for command in dialect.first_commands:
            with contextlib.suppress(Rejected):  # then its pages are turned one by one
                self.send(command)

    def _at_prompt(self, received: bytearray) -> bool:
        found = self._ANY_PROMPT.fullmatch(_last_line(received))
        # In a deep mode some platforms shorten their name.
        if not found or (self._name and found[1][:8] != self._name[:8]):
            return False
        self._name, self._sign = self._name or found[1], found[2]
        return True

    def _enable(self, password: str | None) -> None:
        def asks_or_ends(received: bytearray) -> bool:
            return "assword" in _last_line(received) or self._at_prompt(received)

        said = self._pipe.exchange("enable\n", asks_or_ends, "during `enable`")
        if "assword" in said and password:
            self._pipe.exchange(f"{password}\n", asks_or_ends, "during `enable`")
        if self._sign != "#":
            raise Unreachable("`enable` did not succeed", "Check ansible_become_password")

    def send(self, command: str, seconds: int = 0) -> str:
        if not command.isprintable() or "?" in command:
            raise Refusal(f"{command!r} is not one command", "Remove that character")
        echo = "".join(command.split())[:12].encode()
        pages: list[str] = []

        def is_whole(received: bytearray) -> bool:
            # A prompt counts only after the echo: an earlier answer may have ended in a false one.
            echoed = pages or echo in b"".join(received[:4096].split())
            return bool(
                echoed and (self._at_prompt(received) or _PAGER.search(_last_line(received)))
            )

        text, during = f"{command}\n", f"at `{printable(command, 160)}`"
        while text:
            page = _ESCAPES.sub("", self._pipe.exchange(text, is_whole, during, seconds))
            pages.append(_PAGER.sub("", page))
            text = " " if pages[-1] != page else ""
        lines = [
            line
            for line in "".join(pages).split("\n")[1:-1]
            if not re.fullmatch(self._dialect.around_prompt, line.strip())
        ]
        # Further down in a listing, such words are a description or a neighbour's.
        telling = [line for line in lines if line.strip()][
            : 3 if command.startswith("show") else None
        ]
        if errors := [line.strip() for line in telling if re.search(self._dialect.errors, line)]:
            raise _rejection(command, " ".join(errors))
        return "\n".join(lines)


class Shell:
    def __init__(self, pipe: Pipe, sudo_password: str | None) -> None:
        self._pipe, self._mark = pipe, secrets.token_hex(8)
        # The password passes through builtins alone, so it is in no process's arguments.
        self._script(
            f"""export LC_ALL=C.UTF-8 PATH="$PATH:/usr/local/bin:/usr/sbin:/sbin"
secret={shlex.quote(sudo_password or "")}
if [ "$(id -u)" = 0 ]; then root() {{ "$@"; }}
elif [ -z "$secret" ] || sudo -n true 2>/dev/null; then root() {{ sudo -n "$@"; }}
else root() {{ printf '%s\\n' "$secret" | sudo -S -p '' "$@"; }}; fi""",
            "before its shell had started",
        )

    def _script(self, script: str, during: str, seconds: int = 0) -> tuple[int, str, str]:
        end = re.compile(rf"\n{self._mark} (\d+)\n(.*)\n{self._mark}\n$", re.DOTALL)
        said = self._pipe.exchange(
            f'errors=$(mktemp)\n{{ {script}\n}} </dev/null 2>"$errors"\n'
            f"printf '\\n%s %s\\n' {self._mark} $?; cat \"$errors\"; rm -f \"$errors\"; printf '\\n%s\\n' {self._mark}\n",
            lambda received: received.endswith(f"\n{self._mark}\n".encode()),
            during,
            seconds,
        )
        found = end.search(said)
        if not found:
            raise Unreachable(f"its answer {during} is not a shell's", "Check its platform")
        return int(found[1]), said[: found.start()], found[2]

    def run(
        self,
        *words: str,
        root: bool = False,
        file: str | None = None,
        seconds: int = 0,
        title: str = "",
    ) -> str:
        """`file` is the content of FILE."""
        quoted = ['"$file"' if word == FILE else shlex.quote(word) for word in words]
        script = " ".join(["root"] * root + quoted)
        if file is not None:
            script = (
                f"( file=$(mktemp) && trap 'rm -f \"$file\"' EXIT && "
                f"printf '%s' {shlex.quote(file)} >\"$file\" && {script} )"
            )
        # A command outlives a lost connection, so the next connection's commands wait for it.
        script = f'{{ ! command -v flock >/dev/null || flock 9; {script}; }} 9<"$HOME"'
        title = title or " ".join(words).replace(FILE, "FILE")
        status, output, errors = self._script(script, f"at `{printable(title, 160)}`", seconds)
        if status != 0:
            raise _rejection(title, commands.cause_in(errors or output))
        return output
