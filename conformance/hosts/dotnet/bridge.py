"""The managed code between the kit and a sink. It is emitted in memory, so that nothing needs a compiler.

pythonnet cannot pass a span, and allocates in every call. Whatever is measured goes through here instead.
"""

import atexit
import ctypes
import functools
from collections.abc import Callable
from typing import Any

import clr
from System import (
    GC,
    Action,
    Array,
    Boolean,
    Delegate,
    Exception,
    Int16,
    Int32,
    Int64,
    IntPtr,
    InvalidOperationException,
    Object,
    Single,
    String,
    Type,
)
from System.Diagnostics import StackFrame
from System.Reflection import AssemblyName, BindingFlags, FieldAttributes, MethodAttributes, TypeAttributes
from System.Reflection import CallingConventions as Managed
from System.Reflection.Emit import (
    AssemblyBuilder,
    AssemblyBuilderAccess,
    CustomAttributeBuilder,
    DynamicMethod,
    OpCodes,
)
from System.Runtime.CompilerServices import RuntimeHelpers
from System.Runtime.InteropServices import CallingConvention, GCHandle, Marshal
from System.Threading import SynchronizationContext

ANY_INSTANCE = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic
ANY_STATIC = BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic
VOID = Type.GetType("System.Void")
SPAN = Type.GetType("System.Span`1").MakeGenericType(Single)
ON_PURPOSE = "The conformance kit threw this inside render, on purpose."

_PUBLIC = MethodAttributes.Public
_module = AssemblyBuilder.DefineDynamicAssembly(
    AssemblyName("ConformanceKit"), AssemblyBuilderAccess.Run
).DefineDynamicModule("ConformanceKit")


def typeof(cls: Any) -> Any:
    return clr.GetClrType(cls)


def _types(*classes: Any) -> Any:
    return Array[Type](list(classes))


def _method(cls: Any, name: str, *parameters: Any) -> Any:
    return typeof(cls).GetMethod(name, ANY_INSTANCE | ANY_STATIC, None, _types(*parameters), None)


def _emit(il: Any, *code: str | tuple[str, Any]) -> None:
    for step in code:
        name, *operand = (step,) if isinstance(step, str) else step
        il.Emit(getattr(OpCodes, name), *operand)


class Callback:
    """A Python function for managed code to call. Until it is set, and once Python exits, it gives 0."""

    def __init__(self, *parameters: tuple[Any, Any]) -> None:
        """Each parameter is a managed type and its ctypes twin."""
        self._managed, self._native = zip(*parameters, strict=True)
        self._cell = ctypes.c_void_p.from_address(Marshal.AllocHGlobal(8).ToInt64())  # outlives Python
        self._cell.value = None
        atexit.register(setattr, self._cell, "value", None)

    def set(self, function: Callable[..., int]) -> None:
        self._function = ctypes.CFUNCTYPE(ctypes.c_int, *self._native)(function)
        self._cell.value = ctypes.cast(self._function, ctypes.c_void_p).value

    def emit(self, il: Any, *arguments: str | tuple[str, Any]) -> None:
        target, result, over = il.DeclareLocal(IntPtr), il.DeclareLocal(Int32), il.DefineLabel()
        _emit(il, ("Ldc_I8", Int64(ctypes.addressof(self._cell))), "Conv_I", "Ldind_I", "Dup")
        _emit(il, ("Stloc", target), ("Brfalse", over), *arguments, ("Ldloc", target))
        il.EmitCalli(OpCodes.Calli, CallingConvention.Cdecl, typeof(Int32), _types(*self._managed))
        _emit(il, ("Stloc", result))
        il.MarkLabel(over)
        _emit(il, ("Ldloc", result))


on_render = Callback((Int32, ctypes.c_int), (IntPtr, ctypes.c_size_t), (Int32, ctypes.c_int))
"""Takes the renderer's number, the samples' address and their count. Anything but 0 makes render throw."""
on_wait = Callback((Int32, ctypes.c_int))
"""Takes the time-out in milliseconds. Gives 1 more than the result of `Attempt`, or 0 if it did not wait."""


def _renderer() -> Any:
    """class Renderer { int Number; void Render(Span<float> samples); }"""
    builder = _module.DefineType("ConformanceKit.Renderer", TypeAttributes.Public)
    number = builder.DefineField("Number", Int32, FieldAttributes.Public)
    il = builder.DefineMethod("Render", _PUBLIC, VOID, _types(SPAN)).GetILGenerator()
    pinned, fine = il.DeclareLocal(typeof(Single).MakeByRefType(), True), il.DefineLabel()
    samples = ("Ldarga", Int16(1))
    _emit(il, samples, ("Call", SPAN.GetMethod("GetPinnableReference")), ("Stloc", pinned))
    address, length = (("Ldloc", pinned), "Conv_I"), (samples, ("Call", SPAN.GetMethod("get_Length")))
    on_render.emit(il, "Ldarg_0", ("Ldfld", number), *address, *length)
    error = typeof(InvalidOperationException).GetConstructor(_types(String))
    _emit(il, ("Brfalse", fine), ("Ldstr", ON_PURPOSE), ("Newobj", error), "Throw")
    il.MarkLabel(fine)
    _emit(il, "Ret")
    return builder.CreateType()


def _wait_context() -> Any:
    """A SynchronizationContext that is told of each wait on its thread. `Attempt(ms)` makes that wait."""
    builder = _module.DefineType("ConformanceKit.Waits", TypeAttributes.Public, SynchronizationContext)
    il = builder.DefineConstructor(_PUBLIC, Managed.Standard, _types()).GetILGenerator()
    _emit(il, "Ldarg_0", ("Call", typeof(SynchronizationContext).GetConstructor(_types())))
    _emit(il, "Ldarg_0", ("Call", _method(SynchronizationContext, "SetWaitNotificationRequired")), "Ret")

    signature = Array[IntPtr], Boolean, Int32
    handles = builder.DefineField("handles", Array[IntPtr], FieldAttributes.Private)
    every = builder.DefineField("every", Boolean, FieldAttributes.Private)
    wait = ("Call", _method(SynchronizationContext, "WaitHelper", *signature))
    il = builder.DefineMethod("Attempt", _PUBLIC, typeof(Int32), _types(Int32)).GetILGenerator()
    _emit(il, "Ldarg_0", ("Ldfld", handles), "Ldarg_0", ("Ldfld", every), "Ldarg_1", wait, "Ret")

    override = _PUBLIC | MethodAttributes.Virtual | MethodAttributes.HideBySig
    il = builder.DefineMethod("Wait", override, typeof(Int32), _types(*signature)).GetILGenerator()
    declined = il.DefineLabel()
    _emit(il, "Ldarg_0", "Ldarg_1", ("Stfld", handles), "Ldarg_0", "Ldarg_2", ("Stfld", every))
    on_wait.emit(il, "Ldarg_3")
    _emit(il, "Dup", ("Brfalse", declined), "Ldc_I4_1", "Sub", "Ret")
    il.MarkLabel(declined)
    _emit(il, "Pop", "Ldarg_1", "Ldarg_2", "Ldarg_3", wait, "Ret")
    return builder.CreateType()


def _export(name: str, parameters: int, body: Callable[[Any], None], prototype: Any) -> Callable[..., int]:
    """A managed function that takes and gives 64-bit integers, as a ctypes function."""
    builder = _module.DefineType(f"ConformanceKit.{name}", TypeAttributes.Public)
    method = builder.DefineMethod(
        name, _PUBLIC | MethodAttributes.Static, typeof(Int64), _types(*[Int64] * parameters)
    )
    native = Type.GetType("System.Runtime.InteropServices.UnmanagedCallersOnlyAttribute")
    method.SetCustomAttribute(CustomAttributeBuilder(native.GetConstructor(_types()), Array[Object]([])))
    body(method.GetILGenerator())
    handle = builder.CreateType().GetMethod(name).MethodHandle
    RuntimeHelpers.PrepareMethod(handle)
    signature = prototype(*[ctypes.c_int64] * (parameters + 1))
    function: Callable[..., int] = signature(handle.GetFunctionPointer().ToInt64())
    return function


def _allocated(il: Any) -> None:
    _emit(il, ("Call", _method(GC, "GetAllocatedBytesForCurrentThread")), "Ret")


def _render_site(il: Any) -> None:
    frame = il.DeclareLocal(StackFrame)
    _emit(il, "Ldc_I4_2", ("Newobj", typeof(StackFrame).GetConstructor(_types(Int32))), ("Stloc", frame))
    _emit(il, ("Ldloc", frame), ("Callvirt", _method(StackFrame, "GetMethod")))
    _emit(
        il, ("Call", _method(RuntimeHelpers, "GetHashCode", Object)), "Conv_I8", ("Ldc_I4", Int32(32)), "Shl"
    )
    _emit(il, ("Ldloc", frame), ("Callvirt", _method(StackFrame, "GetNativeOffset")), "Conv_I8", "Add", "Ret")


def _run(il: Any) -> None:
    handle, error, again = il.DeclareLocal(GCHandle), il.DeclareLocal(Int64), il.DefineLabel()
    action = il.DeclareLocal(Action)
    _emit(il, "Ldarg_0", "Conv_I", ("Call", _method(GCHandle, "FromIntPtr", IntPtr)), ("Stloc", handle))
    _emit(il, ("Ldloca", handle), ("Call", _method(GCHandle, "get_Target")))
    _emit(il, ("Castclass", typeof(Action)), ("Stloc", action))
    il.BeginExceptionBlock()
    il.MarkLabel(again)
    _emit(il, ("Ldloc", action), ("Callvirt", _method(Action, "Invoke")))
    _emit(il, "Ldarg_1", "Conv_I", "Ldc_I4_4", "Add", "Ldc_I4_1", "Volatile", "Stind_I4")
    _emit(il, "Ldarg_1", "Conv_I", "Volatile", "Ldind_I4", ("Brtrue", again))
    il.BeginCatchBlock(Exception)
    _emit(il, ("Call", _method(GCHandle, "Alloc", Object)), ("Call", _method(GCHandle, "ToIntPtr", GCHandle)))
    _emit(il, "Conv_I8", ("Stloc", error))
    il.EndExceptionBlock()
    _emit(il, ("Ldloc", error), "Ret")


class Loop(ctypes.Structure):
    """Steers `run`: it calls the action until `again` is 0, and sets `turned` after each call."""

    _fields_ = (("again", ctypes.c_int32), ("turned", ctypes.c_int32))


allocated = _export("Allocated", 0, _allocated, ctypes.PYFUNCTYPE)
"""The managed bytes that this thread has ever allocated."""
render_site = _export("RenderSite", 0, _render_site, ctypes.PYFUNCTYPE)
"""Inside `on_render`, a number that stands for the place from which render was called."""
run = _export("Run", 2, _run, ctypes.CFUNCTYPE)
"""Takes an `action` and a `Loop`'s address, and lets go of the GIL. Gives 0, or a handle for `thrown`."""

_RENDERER = _renderer()
wait_context = _wait_context().GetConstructor(_types()).Invoke(None)
RuntimeHelpers.PrepareMethod(_RENDERER.GetMethod("Render").MethodHandle)


def render_delegate(delegate_type: Any, number: int) -> Any:
    """The sink's own kind of AudioRender, which calls `on_render` with that number."""
    renderer = _RENDERER.GetConstructor(_types()).Invoke(None)
    renderer.Number = number
    return Delegate.CreateDelegate(delegate_type, renderer, _RENDERER.GetMethod("Render"))


def is_render(method: Any) -> bool:
    return bool(_RENDERER.Equals(method.DeclaringType))


@functools.cache
def _caller(method: Any) -> Any:
    caller = DynamicMethod("ConformanceKit.Call", VOID, _types(Object), True)
    owner = method.DeclaringType
    cast, call = ("Unbox", "Call") if owner.IsValueType else ("Castclass", "Callvirt")
    result = ["Pop"] * (not method.ReturnType.Equals(VOID))
    _emit(caller.GetILGenerator(), "Ldarg_0", (cast, owner), (call, method), *result, "Ret")
    return caller


def action(method: Any, sink: Any) -> int:
    """A handle to a call of one of the sink's methods, whose result is dropped."""
    bound = _caller(method).CreateDelegate(Action, sink)
    return int(GCHandle.ToIntPtr(GCHandle.Alloc(bound)).ToInt64())


def thrown(handle: int) -> Any:
    held = GCHandle.FromIntPtr(IntPtr(Int64(handle)))
    error = held.Target
    held.Free()
    return error
