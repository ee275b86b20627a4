"""How a command that keeps running tells of its start and of what happens: as text, or as JSON."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.cli.invocation import Invocation
from headwater.cli.live import Narrator
from headwater.cli.output import plain
from headwater.cli.streams import BackgroundWriter, wants_colour
from headwater.cli.wording import inert
from headwater.model.findings import Finding
from headwater.model.happenings import Happening
from headwater.model.settings import Settings
from headwater.rules.phrases import counted

if TYPE_CHECKING:
    from headwater.app.server.welcome import Ready

_STDOUT = 1

_Voice = tuple[Callable[[Happening], None], Callable[["Ready", list[Finding]], None]]
"""What tells of each happening, and what tells of the start."""


@contextmanager
def voice(
    call: Invocation, settings: Settings, *, verbose: bool = False, part: str = "up"
) -> Iterator[_Voice]:
    with closing(BackgroundWriter(_STDOUT)) as writer:
        if call.out.for_programs:
            yield _as_records(writer.write)
        elif settings.log_format == "json":
            yield _as_log(writer.write, settings)
        else:
            yield _as_text(writer.write, settings, verbose, part)


def _as_records(write: Callable[[str], None]) -> _Voice:
    def line(record: object) -> None:
        write(json.dumps({"type": type(record).__name__, **plain(record)}) + "\n")

    def announce(ready: Ready, findings: list[Finding]) -> None:
        for each in (*findings, ready):
            line(each)

    return line, announce


def _as_log(write: Callable[[str], None], settings: Settings) -> _Voice:
    """Logs are shipped elsewhere, so they hold neither the password nor the sign-in link."""
    from headwater.app.json_logs import log_as_json
    from headwater.cli.log_lines import JsonLog

    log_as_json()
    log = JsonLog(write)

    def announce(ready: Ready, findings: list[Finding]) -> None:
        now, message = datetime.now(UTC), f"Headwater is up at {ready.url}."
        if ready.generated_password:
            message += " Give admin a password with `headwater users reset-password -u admin`."
        log.findings(now, findings)
        counts = {"dags_loaded": len(ready.dags), "dags_paused": len(ready.paused)}
        log.line(now, "info", "ready", message, url=ready.url, **counts)

    return log, announce


def _as_text(write: Callable[[str], None], settings: Settings, verbose: bool, part: str) -> _Voice:
    narrator = Narrator(write, every_task=verbose, colour=wants_colour(_STDOUT))
    narrator.announce_loads = part == "scheduler"

    def announce(ready: Ready, findings: list[Finding]) -> None:
        narrator.findings(datetime.now(UTC), findings)
        narrator.announce_loads = True
        write(inert(_welcome(ready, settings, part)))

    return narrator, announce


def exposure(settings: Settings) -> list[Finding]:
    is_local = settings.host in ("localhost", "::1") or settings.host.startswith("127.")
    if is_local or settings.tls_certificate or settings.runner.base_url.startswith("https:"):
        return []
    message = "Passwords and tokens will cross the network unencrypted."
    return [Finding("no-tls", message, fix="Set tls_certificate, or put a TLS proxy in front.")]


def _welcome(ready: Ready, settings: Settings, part: str) -> str:
    origin = f"from {settings.runner.dags_folder}" if part == "up" else "in the store"
    loaded = f"{counted(len(ready.dags), 'DAG')} {origin}"
    lines = [f"Headwater is up at {ready.url} with {loaded}. Ctrl-C stops it."]
    lines.append(f"Sign in, once and within an hour: {ready.sign_in_link}")
    if ready.generated_password:
        lines.append(f"User admin, password {ready.generated_password} (shown only this once)")
    if ready.paused:
        is_usual = Path(settings.home) == Path(".headwater").resolve()
        home = "" if is_usual else f" --home {shlex.quote(settings.home)}"
        verb = "is" if len(ready.paused) == 1 else "are"
        lines.append(
            f"{counted(len(ready.paused), 'DAG')} {verb} paused. Start one with "
            f"`headwater dags unpause {ready.paused[0]}{home}`, "
            "or all with --all in place of the name."
        )
    return "\n".join(lines) + "\n"
