"""Operators that call a function in another Python: a given one, or one built for the task."""

import contextlib
import functools
import importlib.util
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from headwater.sdk import channel
from headwater.sdk.context import Context
from headwater.sdk.exceptions import AirflowException, AirflowSkipException
from headwater.sdk.hooks.package_index import PackageIndexHook
from headwater.sdk.hooks.subprocess import SubprocessHook
from headwater.sdk.operators import environments, isolated_call
from headwater.sdk.operators.bash import as_environment, exit_codes, how_it_ended
from headwater.sdk.operators.branch import BaseBranchOperator, Branches
from headwater.sdk.operators.python import PythonOperator
from headwater.sdk.variables import Variable

_SERIALIZERS = ("pickle", "cloudpickle", "dill")
_CACHE_KEY_VARIABLES = (
    "python_virtualenv_operator_cache_key",
    "PythonVirtualenvOperator.cache_key",
)
_HINTS = {
    "NameError": "Only the function is sent, so it must import and define all that it uses.",
    "No module named 'airflow'": "Read Variables and Connections outside it, and pass them in.",
    "required positional argument": "Context entries such as `ti` and `var` cannot be sent to it.",
}


class IsolatedPythonOperator(PythonOperator):
    """Sends a function's source and arguments to another Python, which needs nothing installed.

    `expect_airflow` and `expect_pendulum` say what Airflow should look for there before it sends
    the context. Here the context crosses as data, so it arrives whatever they say.
    """

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        serializer: str | None = None,
        use_dill: bool = False,
        string_args: Iterable[str] | None = None,
        expect_airflow: bool = True,
        skip_on_exit_code: int | Container[int] | None = None,
        env_vars: dict[str, str] | None = None,
        inherit_env: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(python_callable=python_callable, **kwargs)
        if not inspect.isfunction(python_callable) or python_callable.__name__ == "<lambda>":
            raise ValueError(
                f"Task {self.task_id!r} sends its function's source to another Python. "
                "Define the function with `def`."
            )
        if inspect.isgeneratorfunction(python_callable):
            raise ValueError(f"Task {self.task_id!r} runs in another Python, so it cannot yield.")
        self.serializer = serializer or ("dill" if use_dill else "pickle")
        if self.serializer not in _SERIALIZERS or (use_dill and self.serializer != "dill"):
            raise AirflowException(
                f"Task {self.task_id!r} has serializer {serializer!r}. "
                f"Use one of {', '.join(_SERIALIZERS)}, and leave use_dill out."
            )
        self.string_args = string_args or []
        self.expect_airflow = expect_airflow
        self.skip_on_exit_code = exit_codes(skip_on_exit_code)
        self.env_vars = env_vars
        self.inherit_env = inherit_env

    @property
    def is_async(self) -> bool:
        """An `async def` is awaited by the other Python."""
        return False

    @functools.cached_property
    def subprocess_hook(self) -> SubprocessHook:
        return SubprocessHook()

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        wanted = super().determine_kwargs(context)
        own = {name: value for name, value in wanted.items() if name in self.op_kwargs}
        return (
            isolated_call.portable_context({k: v for k, v in wanted.items() if k not in own}) | own
        )

    def execute_callable(self) -> Any:
        call = isolated_call.Call(
            function=self.python_callable,
            args=list(self.op_args),
            kwargs=dict(self.op_kwargs),
            string_args=[str(each) for each in self.string_args],
            serializer=self._usable_serializer(),
        )
        env = {**(os.environ if self.inherit_env else {}), **as_environment(self.env_vars or {})}
        with self._interpreter() as python:
            code, result, error = isolated_call.call_in(python, call, env, self.subprocess_hook)
        if code in self.skip_on_exit_code:
            raise AirflowSkipException(f"The function exited with code {code}, which means skip.")
        if code == 0:
            return result
        what = f"raised {error}" if error else how_it_ended(code)
        hints = [hint for symptom, hint in _HINTS.items() if symptom in what]
        raise AirflowException(" ".join([f"The function of task {self.task_id!r} {what}.", *hints]))

    def on_kill(self) -> None:
        self.subprocess_hook.send_sigterm()

    def _usable_serializer(self) -> str:
        """Airflow brings dill along, so projects that ask for it often do not list it."""
        if importlib.util.find_spec(self.serializer):
            return self.serializer
        self.log.warning(
            "%s is not installed beside Headwater, so pickle carries what is not plain data.",
            self.serializer,
        )
        return "pickle"

    def _interpreter(self) -> contextlib.AbstractContextManager[str]:
        raise NotImplementedError


class PythonVirtualenvOperator(IsolatedPythonOperator):
    """Calls the function in a virtual environment that has the given requirements."""

    template_fields: Sequence[str] = (
        *PythonOperator.template_fields,
        "requirements",
        "index_urls",
        "index_urls_from_connection_ids",
        "venv_cache_path",
    )
    template_ext: Sequence[str] = (".txt",)

    def __init__(
        self,
        *,
        requirements: Iterable[str] | str | None = None,
        python_version: str | None = None,
        system_site_packages: bool = True,
        pip_install_options: list[str] | None = None,
        index_urls: Collection[str] | str | None = None,
        index_urls_from_connection_ids: Collection[str] | str | None = None,
        venv_cache_path: os.PathLike[str] | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if python_version is not None and not isinstance(python_version, str):
            raise AirflowException(
                f"The python_version of task {self.task_id!r} is {python_version!r}. Write it as "
                "text, such as '3.10': as a number, that would be 3.1."
            )
        self.requirements = _listed(requirements or [])
        self.python_version = python_version
        self.system_site_packages = system_site_packages
        self.pip_install_options = pip_install_options
        self.index_urls = _listed(index_urls)
        self.index_urls_from_connection_ids = _listed(index_urls_from_connection_ids)
        self.venv_cache_path = venv_cache_path

    @contextlib.contextmanager
    def _interpreter(self) -> Iterator[str]:
        connection = channel.connected()
        kept_in = self.venv_cache_path or (connection and connection.settings.cache_folder)
        with contextlib.ExitStack() as stack:
            folder = kept_in or stack.enter_context(tempfile.TemporaryDirectory(prefix="venvs-"))
            yield str(
                environments.cached_environment(self._recipe(), Path(folder), self.subprocess_hook)
            )

    def _recipe(self) -> environments.Recipe:
        texts = map(str, _listed(self.requirements))
        requirements = [line for text in texts for line in text.splitlines() if line.strip()]
        needs_serializer = self.serializer != "pickle" and importlib.util.find_spec(self.serializer)
        if needs_serializer and not self.system_site_packages:
            requirements.append(self.serializer)
        urls = _listed(self.index_urls)
        for conn_id in self.index_urls_from_connection_ids or ():
            urls = [*(urls or ()), PackageIndexHook(conn_id).get_connection_url()]
        return environments.Recipe(
            python=environments.interpreter_for(self.python_version),
            requirements=tuple(requirements),
            system_site_packages=self.system_site_packages,
            pip_install_options=tuple(self.pip_install_options or ()),
            index_urls=None if urls is None else tuple(urls),
            cache_key="".join(str(Variable.get(key, "")) for key in _CACHE_KEY_VARIABLES),
        )


class ExternalPythonOperator(IsolatedPythonOperator):
    """Calls the function in the Python at the path `python`."""

    template_fields: Sequence[str] = (*PythonOperator.template_fields, "python")

    def __init__(self, *, python: str, expect_pendulum: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not python:
            raise ValueError(f"Task {self.task_id!r} needs `python`, the path of an interpreter.")
        self.python = python
        self.expect_pendulum = expect_pendulum

    def _interpreter(self) -> contextlib.AbstractContextManager[str]:
        path = os.fspath(self.python)
        if not (os.path.isabs(path) and shutil.which(path)):
            raise ValueError(
                f"The python of task {self.task_id!r}, {path!r}, is not the absolute path of a "
                "program. Give one such as /opt/venv/bin/python."
            )
        return contextlib.nullcontext(path)


class BranchPythonVirtualenvOperator(BaseBranchOperator, PythonVirtualenvOperator):
    def choose_branch(self, context: Context) -> Branches:
        branches: Branches = PythonVirtualenvOperator.execute(self, context)
        return branches


class BranchExternalPythonOperator(BaseBranchOperator, ExternalPythonOperator):
    def choose_branch(self, context: Context) -> Branches:
        branches: Branches = ExternalPythonOperator.execute(self, context)
        return branches


def _listed(value: Any) -> Any:
    """One text or several as a list. None, and another task's result, stay as they are."""
    if value is None or hasattr(value, "resolve"):
        return value
    return [value] if isinstance(value, str) else list(value)
