"""The metaclass of models and components: what happens as one is defined, and when it is called."""

import inspect
from abc import ABCMeta
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Protocol

from cimba._engine._errors import ModelError
from cimba._experiment.generators import global_draws
from cimba._model import reads
from cimba._model._declared import Default
from cimba._model.ambient import ambient
from cimba._model.fields import Kind, annotations_of, kind_of
from cimba._model.reads import Read

if TYPE_CHECKING:
    _Base = ABCMeta
else:
    _Base = type(Protocol)  # so that a model may also derive from an ABC or a Protocol


class ClassBody(dict[str, Any]):
    """The namespace of a class body, which notes what each statement reads and draws."""

    def __init__(self) -> None:
        self.outer = ambient.body, ambient.construction
        self.reads: list[Read] = []
        self.templates: list[Any] = []  # those made in it
        self._unused: list[Read] = []
        self._draws = global_draws()
        ambient.body, ambient.construction, ambient.reads = self, None, {}

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        frame = None if name.startswith("__") else reads.users_frame()
        if frame and not reads.is_only_shown(frame):
            self._unused.append(reads.read_at(frame, None, name, value))
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        self.use_reads(name)
        self._draws = global_draws()

    def use_reads(self, target: str) -> None:
        self._unused += [read for read, _ in ambient.reads.values()]
        self.reads += [each._replace(target=target, is_strict=True) for each in self._unused]
        self._unused, ambient.reads = [], {}

    def is_running(self) -> bool:
        """It is still the ambient one if it raised."""
        frame = inspect.currentframe()
        while frame is not None:
            if not frame.f_code.co_flags & inspect.CO_OPTIMIZED and frame.f_locals is self:
                return True
            frame = frame.f_back
        return False

    def has_drawn(self) -> bool:
        """In the statement that is running."""
        return global_draws() != self._draws


def running_body() -> ClassBody | None:
    if ambient.body is not None and not ambient.body.is_running():
        ambient.body = None
    body: ClassBody | None = ambient.body
    return body


class _StandIns(dict[type, type]):
    def __reduce__(self) -> Any:
        return _StandIns, ()


class TemplateType(_Base):
    _cimba_real: Any  # the user's class, also for a subclass that stands in for it
    _cimba_annotations: dict[str, Any]  # inherited ones included, as are the kinds
    _cimba_kinds: dict[str, Kind | None]
    _cimba_reads: list[Read]  # of its own body

    @classmethod
    def __prepare__(mcs, name: str, bases: tuple[type, ...], /, **options: Any) -> ClassBody:
        return ClassBody()

    def __new__(mcs, name: str, bases: tuple[type, ...], body: Any, /, **options: Any) -> Any:
        if type(body) is ClassBody:
            body.use_reads("")
            ambient.body, ambient.construction = body.outer
        if "__new__" in body:
            raise ModelError(f"{name} cannot have a __new__: each trial runs only its __init__")
        cls = super().__new__(mcs, name, bases, dict(body), **options)
        cls._cimba_declare(body)
        return cls

    def _cimba_declare(cls, body: Any) -> None:
        cls._cimba_real, cls._cimba_stand_ins = cls, _StandIns()
        cls._cimba_own_annotations = annotations_of(cls)
        cls._cimba_annotations = {}
        for base in reversed(cls.__mro__):
            own = vars(base).get("_cimba_own_annotations")
            cls._cimba_annotations.update(annotations_of(base) if own is None else own)
        kinds = cls._cimba_kinds = {n: kind_of(x) for n, x in cls._cimba_annotations.items()}
        cls._cimba_reads = [
            read
            for read in getattr(body, "reads", body.get("_cimba_reads", ()))
            # A name is only a label, and a trial gives __init__ its parameters.
            if read.target not in ("name", "__init__")
            and (read.subject is not None or kinds.get(read.name) is Kind.PARAM)
            and (read.target != read.name or not isinstance(read.subject, type | None))
        ]
        cls._cimba_declared(getattr(body, "templates", []))  # type: ignore[attr-defined]
        for name, value in list(vars(cls).items()):
            if (kept := _as_kept(cls, name, value)) is not value:
                type.__setattr__(cls, name, kept)

    def __setattr__(cls, name: str, value: Any) -> None:
        if name.startswith(("_cimba", "_abc_", "__abstract", "_is_")):
            return super().__setattr__(name, value)
        if ambient.construction is not None:
            ambient.construction.forget_kits(cls._cimba_real)
        return type.__setattr__(cls._cimba_real, name, _as_kept(cls._cimba_real, name, value))

    if not TYPE_CHECKING:
        __instancecheck__, __subclasscheck__ = type.__instancecheck__, type.__subclasscheck__

        def __call__(cls, /, *arguments, **keywords):
            return cls._cimba_make(arguments, keywords)


def stand_in(cls: Any, mixin: type) -> type:
    """A subclass with the mixin's behaviour, which an instance can switch to and from."""
    made: dict[type, type] = vars(cls)["_cimba_stand_ins"]
    if mixin not in made:
        # A switch needs `cls` for the first base, yet the mixin's methods must come before its.
        def mro(new: type) -> list[type]:
            return [new, *(each for each in mixin.__mro__ if each not in cls.__mro__), *cls.__mro__]

        metaclass = type(type(cls).__name__, (type(cls),), {"mro": mro})
        made[mixin] = _Base.__new__(metaclass, cls.__name__, (cls,), _body_like(cls))
    return made[mixin]


def _body_like(cls: Any) -> dict[str, Any]:
    kept = ("__module__", "__qualname__", "_cimba_real", "_cimba_kinds", "_cimba_annotations")
    own = {"__slots__": (), "_cimba_stand_ins": _StandIns()}
    return {name: getattr(cls, name) for name in kept} | own


def _as_kept(cls: Any, name: str, value: Any) -> Any:
    """How a class keeps an attribute."""
    if name == "__init__":
        return _taking_parameters(value) if is_users_init(value) else value
    if getattr(cls, "_cimba_kinds", {}).get(name) is Kind.PARAM:
        is_data = inspect.isfunction(value) or not hasattr(type(value), "__get__")
        value = value.__func__ if type(value) is staticmethod else value
        return Default(value, name, reads.note) if is_data or inspect.isfunction(value) else value
    return Default(value, name, None) if isinstance(type(value), TemplateType) else value


def is_users_init(function: Any) -> bool:
    return inspect.isfunction(function) and function.__module__ not in _OUR_MODULES


_OUR_MODULES = ("cimba._model.templates", "cimba._model.model")


def _taking_parameters(init: Any) -> Any:
    """An argument that has a parameter's name gets the value that the trial has for that."""
    if "_cimba_wraps" in vars(init) or len(inspect.signature(init).parameters) < 2:
        return init

    @wraps(init)
    def __init__(self: Any, /, *arguments: Any, **keywords: Any) -> None:
        call_init(init, self, arguments, keywords)

    vars(__init__)["_cimba_wraps"] = init
    return __init__


def call_init(init: Callable[..., None], instance: Any, arguments: Any, keywords: Any) -> None:
    if ambient.construction is not None:
        arguments, keywords = ambient.construction.arguments_for(
            init, instance, arguments, keywords
        )
    init(instance, *arguments, **keywords)
