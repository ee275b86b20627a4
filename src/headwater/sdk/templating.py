"""Rendering the template fields of operators, notifiers and whatever those hold."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import jinja2.nativetypes
import jinja2.runtime
import jinja2.sandbox
import jinja2.utils

from headwater.sdk.context import OWN_KEYS, explain_missing_date
from headwater.sdk.lazy import unwrap
from headwater.sdk.macros import FILTERS
from headwater.sdk.resolving import Resolvable

_NEWLINE = re.compile(r"\r\n|\r|\n")

_has_rendered_in_place = False


def has_rendered_in_place() -> bool:
    """Whether an object inside a template field has lost its templates, which no copy protects."""
    return _has_rendered_in_place


@dataclass(frozen=True)
class LiteralValue:
    """A value that a template field holds as it is."""

    value: Any

    def resolve(self, context: Mapping[str, Any]) -> Any:
        return self.value


def literal(value: Any) -> LiteralValue:
    return LiteralValue(value)


class _Scope(jinja2.runtime.Context):
    def resolve_or_missing(self, key: str) -> Any:
        if key in OWN_KEYS and key not in self.vars and key in self.environment.globals:
            return self.environment.globals[key]
        value = unwrap(super().resolve_or_missing(key))
        if value is jinja2.utils.missing and (hint := explain_missing_date(self.parent, key)):
            if key == "data_date" and len(self.parent.get("data_dates", ())) > 1:
                return jinja2.StrictUndefined(hint=hint, name=key)
            return self.environment.undefined(hint=hint, name=key)
        return value


class SandboxedEnvironment(jinja2.sandbox.SandboxedEnvironment):
    context_class = _Scope

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.filters.update(FILTERS)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Templates may read `_private` attributes, but not Python's own."""
        return not jinja2.sandbox.is_internal_attribute(obj, attr)


class NativeEnvironment(SandboxedEnvironment, jinja2.nativetypes.NativeEnvironment):
    """Renders to Python values, not to text."""


def environment(dag: Any = None, *, native: bool | None = None) -> jinja2.Environment:
    """The environment of a DAG's templates. `native` overrides the DAG's choice."""
    options: dict[str, Any] = {
        "undefined": getattr(dag, "template_undefined", None) or jinja2.StrictUndefined,
        "extensions": ["jinja2.ext.do"],
        "cache_size": 0,
        "loader": jinja2.FileSystemLoader(_search_path(dag)),
        **(getattr(dag, "jinja_environment_kwargs", None) or {}),
    }
    if native is None:
        native = getattr(dag, "render_template_as_native_obj", False)
    made = NativeEnvironment(**options) if native else SandboxedEnvironment(**options)
    made.globals.update(getattr(dag, "user_defined_macros", None) or {})
    made.filters.update(getattr(dag, "user_defined_filters", None) or {})
    return made


def _search_path(dag: Any) -> list[str]:
    folders = getattr(dag, "template_searchpath", None) or []
    if isinstance(folders, str | os.PathLike):
        folders = [folders]
    own = getattr(dag, "folder", None)
    return [os.fspath(folder) for folder in ([own] if own else []) + list(folders)]


def render_text(text: str, context: Mapping[str, Any], env: jinja2.Environment) -> Any:
    """Render one string. Compiling is slow, so text with no template syntax is spared it."""
    if _has_syntax(text, env):
        return render(env.from_string(text), context)
    lines = _NEWLINE.split(text)
    if not env.keep_trailing_newline and lines[-1] == "":
        del lines[-1]
    plain = env.newline_sequence.join(lines)
    return env.concat([plain] if plain else [])


def _has_syntax(text: str, env: jinja2.Environment) -> bool:
    openers = (
        env.variable_start_string,
        env.block_start_string,
        env.comment_start_string,
        env.line_statement_prefix,
        env.line_comment_prefix,
    )
    return any(opener in text for opener in openers if opener)


def render(template: jinja2.Template, context: Mapping[str, Any]) -> Any:
    result = template.render(context)
    if isinstance(result, jinja2.StrictUndefined):
        # A native environment hands a lone undefined value back instead of raising.
        result._fail_with_undefined_error()
    return result


def _template_file(name: str, env: jinja2.Environment) -> jinja2.Template:
    try:
        return env.get_template(name)
    except jinja2.TemplateNotFound:
        folders = ", ".join(getattr(env.loader, "searchpath", ())) or "any folder"
        raise jinja2.TemplateNotFound(
            name,
            f"'{name}' ends like the name of a template file, and there is none in {folders}. "
            "Add its folder to the DAG's template_searchpath, or, if it is not meant as a "
            "template, end it with a space or wrap it in literal().",
        ) from None


def _is_empty(value: Any) -> bool:
    return value is None or (type(value) in (str, list, tuple, dict, set) and not value)


def _is_plain(value: Any) -> bool:
    """Whether it is a number, a line with no brace, or a flat container of such."""
    kind = type(value)
    for item in value.values() if kind is dict else value if kind in (list, tuple) else [value]:
        if type(item) is str:
            if "{" in item or "\n" in item or "\r" in item:
                return False
        elif item is not None and type(item) not in (bool, int, float):
            return False
    return True


class Templater:
    """Renders the attributes named in `template_fields`, in place."""

    template_fields: Collection[str] = ()
    template_ext: Sequence[str] = ()

    def get_template_env(self, dag: Any = None) -> jinja2.Environment:
        native = getattr(self, "render_template_as_native_obj", None)
        return environment(dag or self._template_dag(), native=native)

    def _template_dag(self) -> Any:
        has_dag = getattr(self, "has_dag", None)
        return None if has_dag and not has_dag() else getattr(self, "dag", None)

    def prepare_template(self) -> None:
        """For subclasses: runs once template files are read, and before they are rendered."""

    def resolve_template_files(self) -> None:
        """Replace the names of template files by their text. Rendering reports missing ones."""
        for field in self.template_fields if self.template_ext else ():
            value = getattr(self, field, None)
            if isinstance(value, str):
                setattr(self, field, self._file_text(value))
            elif isinstance(value, list):
                setattr(self, field, [self._file_text(item) for item in value])
        self.prepare_template()

    def _file_text(self, value: Any) -> Any:
        if not self._names_a_file(value):
            return value
        env = self.get_template_env()
        try:
            return env.loader.get_source(env, value)[0] if env.loader else value
        except jinja2.TemplateNotFound:
            return value

    def _names_a_file(self, value: Any) -> bool:
        endings = self.template_ext
        return isinstance(value, str) and value.endswith(
            endings if isinstance(endings, str) else tuple(endings)
        )

    def render_template_fields(
        self, context: Mapping[str, Any], jinja_env: jinja2.Environment | None = None
    ) -> None:
        if type(self).prepare_template is not Templater.prepare_template:
            self.resolve_template_files()
        self._do_render_template_fields(self, self.template_fields, context, jinja_env, set())

    def _do_render_template_fields(
        self,
        parent: Any,
        template_fields: Iterable[str],
        context: Mapping[str, Any],
        jinja_env: jinja2.Environment | None,
        seen_oids: set[int],
    ) -> None:
        global _has_rendered_in_place
        _has_rendered_in_place |= parent is not self
        for field in [template_fields] if isinstance(template_fields, str) else template_fields:
            if not hasattr(parent, field):
                raise AttributeError(
                    f"{type(parent).__name__} lists '{field}' in template_fields, but has no "
                    f"such attribute. Set self.{field} in its __init__."
                )
            value = getattr(parent, field)
            if _is_empty(value):
                continue
            if jinja_env is None and _is_plain(value) and self._renders_as_usual(context):
                # Making an environment would take longer than many a task does.
                setattr(parent, field, value.copy() if type(value) in (list, dict) else value)
                continue
            jinja_env = jinja_env or self.get_template_env(dag=context.get("dag"))
            try:
                if callable(value) and id(value) not in seen_oids:
                    rendered = value(context=context, jinja_env=jinja_env)
                else:
                    rendered = self.render_template(value, context, jinja_env, seen_oids)
            except Exception as error:
                error.add_note(f"While rendering the field '{field}' of {type(parent).__name__}.")
                raise
            setattr(parent, field, rendered)

    def _renders_as_usual(self, context: Mapping[str, Any]) -> bool:
        dag = context.get("dag") or self._template_dag()
        return (
            getattr(self.render_template, "__func__", None) is Templater.render_template
            and getattr(self.get_template_env, "__func__", None) is Templater.get_template_env
            and not self.template_ext
            and not getattr(self, "render_template_as_native_obj", None)
            and not getattr(dag, "render_template_as_native_obj", None)
            and not getattr(dag, "jinja_environment_kwargs", None)
        )

    def render_template(
        self,
        content: Any,
        context: Mapping[str, Any],
        jinja_env: jinja2.Environment | None = None,
        seen_oids: set[int] | None = None,
    ) -> Any:
        """Render text, and the text inside containers. What `resolve` gives is not rendered."""
        seen = set() if seen_oids is None else seen_oids
        if id(content) in seen:
            return content
        env = jinja_env or self.get_template_env(dag=context.get("dag"))
        if self._names_a_file(content):
            return render(_template_file(content, env), context)
        if isinstance(content, str):
            return render_text(content, context, env)
        if type(content).__name__ == "ObjectStoragePath":
            return _render_path(content, context, env)
        if isinstance(content, Resolvable | LiteralValue):
            return content.resolve(context)
        if isinstance(content, dict):
            return {k: self.render_template(v, context, env, seen) for k, v in content.items()}
        if isinstance(content, list | tuple | set):
            return _like(content, [self.render_template(v, context, env, seen) for v in content])
        self._render_nested_template_fields(content, context, env, seen)
        return content

    def _render_nested_template_fields(
        self,
        value: Any,
        context: Mapping[str, Any],
        jinja_env: jinja2.Environment,
        seen_oids: set[int],
    ) -> None:
        if isinstance(value, type) or not (fields := getattr(value, "template_fields", None)):
            return
        seen_oids.add(id(value))
        self._do_render_template_fields(value, fields, context, jinja_env, seen_oids)


def _like(original: Any, items: list[Any]) -> Any:
    if isinstance(original, tuple):
        return type(original)(*items) if hasattr(original, "_fields") else tuple(items)
    return set(items) if isinstance(original, set) else items


def _render_path(path: Any, context: Mapping[str, Any], env: jinja2.Environment) -> Any:
    state = path.serialize()
    state["path"] = str(render_text(state["path"], context, env))
    return path.deserialize(state, getattr(path, "__version__", 1))
