import functools
from types import SimpleNamespace

import pytest

from headwater.sdk.calling import determine_kwargs, is_async_callable, make_kwargs_callable, offered
from headwater.sdk.context import Context, NoLogicalDateError
from headwater.sdk.lazy import Lazy

NAMES = {"ds": "2024-03-01", "params": {"size": 1}}


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (lambda: None, [], {}),
        (lambda ds, other=1: None, [], {"ds": "2024-03-01"}),
        (lambda *rest, ds: None, [1, 2], {"ds": "2024-03-01"}),
        (lambda **context: None, [], NAMES),
        (lambda params, **context: None, ["mine"], {"ds": "2024-03-01"}),
        (functools.partial(lambda first, ds: None, 1), [], {"ds": "2024-03-01"}),
        (dict, [], {}),
    ],
)
def test_a_function_gets_the_names_that_it_takes(function, args, expected):
    assert determine_kwargs(function, args, NAMES) == expected


def test_a_wrapped_function_passes_over_unknown_keywords():
    assert make_kwargs_callable(lambda x, ds: (x, ds))(1, **NAMES) == (1, "2024-03-01")


def test_a_costly_entry_is_fetched_only_for_a_function_that_names_it():
    fetches = []
    context = Context(costly=Lazy(lambda: fetches.append(1) or 7))

    determine_kwargs(lambda **all: None, [], offered(context, {"own": 1}))
    assert fetches == []
    value = determine_kwargs(lambda costly: None, [], offered(context, {}))["costly"]
    assert (type(value), fetches) == (int, [1])


def test_own_keywords_win_without_hiding_the_context_from_callbacks():
    context = Context(task="the task")

    assert offered(context, {"task": "mine", "size": 2}) == {"task": "mine", "size": 2}
    assert context == {"task": "the task", "size": 2}


def test_requiring_a_date_of_an_undated_run_says_what_to_use():
    context = Context(dag_run=SimpleNamespace(run_type="manual", run_id="by_hand"))

    with pytest.raises(NoLogicalDateError, match="run_after"):
        determine_kwargs(lambda ds: None, [], context)
    assert determine_kwargs(lambda ds=None: None, [], context) == {}


def test_async_is_seen_through_partials_wrappers_and_instances():
    async def fetch(url): ...

    class Fetcher:
        async def __call__(self): ...

    wrapped = functools.wraps(fetch)(lambda url: fetch(url))
    assert all(map(is_async_callable, [fetch, functools.partial(fetch, 1), wrapped, Fetcher()]))
    assert not any(map(is_async_callable, [len, lambda: None, Fetcher]))
