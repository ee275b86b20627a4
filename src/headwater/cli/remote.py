"""The caller's end of a command that runs on a server: it sends the arguments, and shows frames."""

import json
import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from http import HTTPStatus
from typing import Any

import click
import httpx
import msgspec
from click.core import ParameterSource
from msgspec.structs import replace

from headwater.cli.auditing import action_of
from headwater.cli.files import Files
from headwater.cli.output import Output, plain
from headwater.cli.remote_roles import role_for
from headwater.cli.wording import inert
from headwater.model import commands
from headwater.model.base import decode, encode
from headwater.model.commands import COMMANDS_PATH, FRAMES_TYPE, Argument, CommandCall, Frame
from headwater.model.errors import HeadwaterError, InvalidError
from headwater.peers.wire import Login, Wire
from headwater.rules.option_values import naming
from headwater.rules.peer_options import read_server_url


def run_remotely(url: str, token: str | None, out: Output, arguments: dict[str, Any]) -> None:
    context = click.get_current_context()
    command = action_of(context)
    path = f"{COMMANDS_PATH}/{role_for(command)}"
    with naming("The server's URL"):
        url = read_server_url(url)
    if not (token := (token or "").strip()):
        raise InvalidError(
            f"{url} needs a token. Give --token or set HEADWATER_TOKEN; "
            "`headwater tokens create` on the server makes one."
        )
    call = _call(context, command, out, arguments)
    with closing(Wire(url, Login(token))) as wire, closing(out):
        while isinstance(last := _attend(wire, path, call, out, arguments), commands.Question):
            click.confirm(inert(last.text), abort=True)
            call = replace(call, confirmed=call.confirmed + 1)
    if last.error is not None and last.status == click.UsageError.exit_code:
        raise click.UsageError(inert(last.error), context)
    if last.error is not None:
        raise HeadwaterError(last.error)
    if last.status:
        sys.exit(last.status)


def _call(
    context: click.Context, command: str, out: Output, arguments: dict[str, Any]
) -> CommandCall:
    given = {
        name: _as_argument(value)
        for name, value in arguments.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    is_import = command.endswith(" import")
    return CommandCall(
        command,
        given,
        out.form,
        out.is_terminal,
        can_confirm=sys.stdin.isatty(),
        entries=plain(Files().read(arguments["file"], arguments["form"])) if is_import else None,
    )


def _as_argument(value: object) -> Argument:
    match value:
        case bool():
            return value
        case tuple():
            return [str(each) for each in value]
        case dict():
            return json.dumps(value)
    return str(value)


def _attend(
    wire: Wire, path: str, call: CommandCall, out: Output, arguments: dict[str, Any]
) -> commands.Question | commands.Ended:
    with closing(_frames(wire, path, call)) as frames:
        for frame in frames:
            if isinstance(frame, commands.Question | commands.Ended):
                return frame
            if not isinstance(frame, commands.Exported):
                out.show(frame)
            elif call.command.endswith(" export"):
                Files().write(arguments["file"], frame.text)
    raise HeadwaterError(
        f"The connection to {wire.url} ended before the command did. "
        "If it was to change something, look whether it has."
    )


def _frames(wire: Wire, path: str, call: CommandCall) -> Generator[Frame, None, None]:
    try:
        body = encode(call)
    except UnicodeEncodeError:
        raise InvalidError("An argument is not valid Unicode. Give it as UTF-8.") from None
    headers = {"Content-Type": "application/json"}
    try:
        with wire.client.stream("POST", path, content=body, headers=headers) as response:
            if not response.is_success or response.headers.get("content-type") != FRAMES_TYPE:
                response.read()
                raise _refusal(wire, call, response)
            yield from (decode(line, Frame) for line in _lines(response) if line)
    except (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError):
        return
    except httpx.HTTPError as error:
        raise HeadwaterError(f"{wire.lost(error)} Is `headwater up` running there?") from None
    except msgspec.DecodeError:
        raise HeadwaterError(f"{wire.url} runs another release of Headwater. Use that.") from None


def _lines(response: httpx.Response) -> Iterator[bytes]:
    """httpx would also split at the separators of Unicode, which a log may hold."""
    begun: list[bytes] = []
    for chunk in response.iter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*begun, end])
            begun = []
        begun.append(rest)


def _refusal(wire: Wire, call: CommandCall, response: httpx.Response) -> HeadwaterError:
    status, detail = response.status_code, wire.detail(response)
    if response.is_redirect or (detail is None and response.is_server_error):
        return wire.failure(response)
    if detail is None or status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        return HeadwaterError(
            f"{wire.url} is not a Headwater server (HTTP {status}). Give the address that "
            "`headwater up` prints."
        )
    if status == HTTPStatus.UNAUTHORIZED:
        return HeadwaterError(
            f"{wire.url} does not accept the token: it is wrong, revoked or out of date. "
            "`headwater tokens create` on the server makes one."
        )
    return HeadwaterError(f"{wire.url} refused `headwater {call.command}`: {detail}.")
