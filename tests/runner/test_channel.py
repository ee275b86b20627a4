import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from headwater.model.base import encode
from headwater.model.errors import UnavailableError
from headwater.model.framing import Reply, Request, frame
from headwater.model.jobs import CancelTrigger
from headwater.model.queries import GetVariable
from headwater.model.settings import RunnerSettings
from headwater.runner.channel import SocketChannel
from headwater.runner.wire import read_message


@pytest.fixture
def ends():
    near, far = socket.socketpair()
    with ThreadPoolExecutor(3) as threads, near, far:
        yield SocketChannel(near, RunnerSettings("", "")), far, threads


@pytest.fixture
def on_signal():
    previous = signal.getsignal(signal.SIGUSR1)
    yield lambda action: signal.signal(signal.SIGUSR1, lambda *_: action())
    signal.signal(signal.SIGUSR1, previous)


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)


def time_out():
    raise TimeoutError


def request_from(far):
    return read_message(far, Request)[0]


def echo(request):
    return frame(Reply(request.id, msgspec.Raw(encode(request.question.key))))


def test_pushed_messages_and_answers_reach_their_own_threads(ends):
    channel, far, threads = ends
    pushed = threads.submit(channel.receive, CancelTrigger)
    answers = [threads.submit(channel.ask, GetVariable(key)) for key in "ab"]
    first, second = request_from(far), request_from(far)
    for byte in echo(second) + echo(first):
        far.send(bytes([byte]))
    assert [answer.result() for answer in answers] == ["a", "b"]
    far.sendall(frame(CancelTrigger("key")))
    assert pushed.result() == CancelTrigger("key")


def test_the_end_of_the_socket_wakes_everyone(ends):
    channel, far, threads = ends
    pushed = threads.submit(channel.receive, CancelTrigger)
    answer = threads.submit(channel.ask, GetVariable("a"))
    request_from(far)
    far.close()
    assert pushed.result() is None
    assert isinstance(answer.exception(), UnavailableError)
    with pytest.raises(UnavailableError, match="scheduler has gone"):
        channel.ask(GetVariable("b"))


@pytest.mark.parametrize("while_sending", [True, False])
def test_an_exception_in_the_middle_of_a_query_leaves_the_channel_usable(
    ends, on_signal, while_sending
):
    channel, far, threads = ends
    on_signal(time_out)

    def scheduler():
        if while_sending:
            far.recv(1, socket.MSG_PEEK)
            interrupt()
        reply = echo(request_from(far))
        far.sendall(reply[:1_000_000])
        if not while_sending:
            interrupt()
        far.sendall(reply[1_000_000:])
        far.sendall(echo(request_from(far)))

    threads.submit(scheduler)
    with pytest.raises(TimeoutError):
        channel.ask(GetVariable("x" * 3_000_000))
    assert channel.ask(GetVariable("next")) == "next"


def test_a_signal_handler_may_ask_while_a_query_waits(ends, on_signal):
    channel, far, threads = ends
    answers = []
    on_signal(lambda: answers.append(channel.ask(GetVariable("inner"))))

    def scheduler():
        outer = request_from(far)
        interrupt()
        far.sendall(echo(request_from(far)) + echo(outer))

    threads.submit(scheduler)
    answers.append(channel.ask(GetVariable("outer")))
    assert answers == ["inner", "outer"]
