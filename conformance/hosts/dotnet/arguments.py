"""Fits the values of `--sink-arg` to a managed constructor."""

from collections.abc import Callable
from typing import Any

from System import Array, Convert, Enum, Nullable, Object, String, TimeSpan, Type
from System import Exception as ManagedError
from System.Globalization import CultureInfo

from conformance.hosts.dotnet.bridge import typeof
from conformance.runner.target import LoadError, suggestion, value_of


def _plain(name: str) -> str:
    """So that block_frames means blockFrames."""
    return name.replace("_", "").lower()


def _value(cls: Any, text: str) -> Any:
    """Raises if the text is not a value of that type."""
    value, inner = value_of(text), Nullable.GetUnderlyingType(cls)
    if (value is None or text.strip() == "null") and (inner or not cls.IsValueType):
        return None
    cls, word = inner or cls, value if isinstance(value, str) else text.strip()
    if cls.Equals(typeof(String)):
        return value if isinstance(value, str) else text
    if isinstance(value, str) and value != text and cls.IsPrimitive and cls.Name != "Char":
        raise ValueError(text)  # in quotes, so meant for an overload that takes a string
    if cls.IsEnum:
        names = {_plain(name): name for name in Enum.GetNames(cls)}
        return Enum.Parse(cls, names.get(_plain(word), word))
    if cls.Equals(typeof(TimeSpan)) and ":" in word:
        return TimeSpan.Parse(word, CultureInfo.InvariantCulture)
    if cls.IsArray and isinstance(value, list | tuple):
        return _array(cls.GetElementType(), [repr(each) for each in value])
    if "," in word:
        raise ValueError(text)  # 0,5 or 48,000, which .NET would read as 5 and 48000
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        word = str(int(value))
    return Convert.ChangeType(word, cls, CultureInfo.InvariantCulture)


def _array(cls: Any, texts: list[str]) -> Any:
    array = Array.CreateInstance(cls, len(texts))
    for index, text in enumerate(texts):
        array[index] = _value(cls, text)
    return array


def _values(maker: Any, given: dict[str, str]) -> Any:
    parameters = list(maker.GetParameters())
    values = Array[Object]([Type.Missing] * len(parameters))
    for index, parameter in enumerate(parameters):
        if (text := given.get(_plain(parameter.Name))) is None:
            continue
        cls = parameter.ParameterType
        try:
            # Copied between arrays, since a number that passed through Python would lose its exact type.
            Array.Copy(_array(cls, [text]), 0, values, index, 1)
        except (ManagedError, TypeError, ValueError):
            cls = Nullable.GetUnderlyingType(cls) or cls
            choices = f" ({', '.join(Enum.GetNames(cls))})" if cls.IsEnum else ""
            raise LoadError(
                f"{parameter.Name} is of type {cls.Name}{choices}, and {text!r} cannot be read as one. "
                "For an argument that cannot be typed, name a static method that makes the sink."
            ) from None
    return values


def _misfit(maker: Any, name: str, arguments: dict[str, str]) -> str | None:
    parameters, given = list(maker.GetParameters()), set(map(_plain, arguments))
    names = [each.Name for each in parameters]
    for key in arguments:
        if _plain(key) not in map(_plain, names):
            takes = f" It takes: {', '.join(names)}." if names else " It takes none."
            return f"{name} has no parameter {key!r}.{suggestion(key, names)}{takes}"
    if missing := [
        each.Name for each in parameters if not each.IsOptional and _plain(each.Name) not in given
    ]:
        options = " ".join(f"--sink-arg {key}=VALUE" for key in missing)
        return f"{name} needs a value for {', '.join(missing)}. Add: {options}"
    return None


def bind(makers: list[Any], name: str, arguments: dict[str, str]) -> tuple[Any, Callable[[], Any]]:
    """The overload that fits, public and short if there is a choice, and what gives fresh values for it."""
    if not makers:
        raise LoadError(f"{name} has no constructor. Name a static method that makes the sink.")
    given = {_plain(key): text for key, text in arguments.items()}
    offered = [each for each in makers if each.IsPublic] or makers
    errors = []
    for maker in sorted(offered, key=lambda each: len(each.GetParameters())):
        if _misfit(maker, name, arguments) is None:
            try:
                _values(maker, given)
            except LoadError as error:
                errors.append(error)
            else:
                return maker, lambda: _values(maker, given)  # noqa: B023
    nearest = max(offered, key=lambda each: sum(_plain(one.Name) in given for one in each.GetParameters()))
    raise errors[0] if errors else LoadError(_misfit(nearest, name, arguments))
