"""A kernel's entry from Python: it checks the arguments, releases the GIL, and boxes the result.

numba's own takes about a microsecond for each array, which is more than a row's work. This one reads NumPy's struct.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.np.numpy_support import as_dtype

from passonce_kernels.compiler import signatures
from passonce_kernels.compiler.backend.subroutines import subroutine
from passonce_kernels.compiler.linker import Code, provides

__all__ = ["compiled", "global_compiler_lock"]

POINTER, WORD, INT = cgutils.voidptr_t, cgutils.intp_t, cgutils.int32_t
HEAD = object.__basicsize__  # bytes. It ends with an object's class, and is followed by a tuple's length.
DATA, DIMENSIONS, SHAPE, STRIDES, BASE, DTYPE, FLAGS = range(HEAD, HEAD + 56, 8)  # in a PyArrayObject_fields
EQUAL = 2  # Py_EQ


def compiled(function: Callable[..., Any], allocates: bool, arguments: tuple[Any, ...], symbol: str) -> Code:
    kernel = subroutine(function, tuple(map(numba.typeof, arguments)), False, allocates)
    library = _Object(cpu_target.target_context.codegen(), symbol, allocates)
    results = tuple(as_dtype(array.dtype) for array in _arrays(kernel.signature.return_type))
    _Entry(module := library.create_ir_module(symbol), kernel, len(results))
    library.add_ir_module(module)
    # A link takes only what is wanted so far, so the counting of references, which any callee may want, comes last.
    for callee in sorted([kernel.library, *kernel.library.callees], key=lambda each: each is rtsys.library):
        library.add_linking_library(callee)
    library.finalize()
    return Code(symbol, library.object_file, results)


class _Object(JITCodeLibrary):
    """An object file that shows only its entry, so that the optimiser is free to change how the rest are called."""

    def __init__(self, codegen: Any, name: str, allocates: bool) -> None:
        super().__init__(codegen, name)
        self.allocates = allocates

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.name != self.name and not function.name.startswith("NRT_"):
                function.linkage = llvm.Linkage.internal
        if self.allocates:  # numba optimises twice, to prune the counting of references in between
            return super()._optimize_final_module()
        passes = self._codegen._pass_builder()
        return passes.getModulePassManager().run(self._final_module, passes)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        assert not self._dynamic_globals, "a constant array is too large to be stored with the code"
        wanted = [function.name for function in self._final_module.functions if function.is_declaration]
        lacking = [name for name in wanted if not (name.startswith("llvm.") or provides(name))]
        assert not lacking, f"the linker would leave calls of {lacking} pointing nowhere"
        self.object_file = self._codegen._tm.emit_object(self._final_module)


class _Entry:
    """Writes `PyObject *entry(PyObject *table, PyObject **arguments, Py_ssize_t count)`."""

    def __init__(self, module: Any, kernel: Any, results: int) -> None:
        function = ir.Function(module, ir.FunctionType(POINTER, [POINTER, POINTER.as_pointer(), WORD]), module.name)
        self.context, self.builder = kernel.target_context, ir.IRBuilder(function.append_basic_block())
        builder, (table, arguments, count) = self.builder, function.args
        self.api, self.is_like = self.context.get_python_api(builder), _array_check(module)
        self.table, self.unlike = _field(builder, table, DATA, POINTER.as_pointer()), function.append_basic_block()
        with builder.goto_block(self.unlike):
            passed_on = self._listed(signatures.OTHERWISE), arguments, count, POINTER(None)
            builder.ret(_call(builder, "PyObject_Vectorcall", POINTER, *passed_on))

        kinds, result, self.next = kernel.signature.args, kernel.signature.return_type, signatures.EXPECTED + results
        self._require(builder.icmp_signed("==", count, WORD(len(kinds))))
        values = [self._unbox(kind, builder.load(cgutils.gep(builder, arguments, n))) for n, kind in enumerate(kinds)]
        thread, callee = self.api.save_thread(), self.context.declare_function(module, kernel.fndesc)
        status, value = self.context.call_conv.call_function(builder, callee, result, kinds, values)
        self.api.restore_thread(thread)
        with cgutils.if_unlikely(builder, status.is_error):
            error = builder.load(status.excinfoptr)
            size = builder.sext(builder.extract_value(error, 1), WORD)
            pickled = self.api.bytes_from_string_and_size(builder.extract_value(error, 0), size)
            self.api.call_function_objargs(self._listed(signatures.RAISE), [pickled])
            self.api.decref(pickled)
            builder.ret(POINTER(None))
        self.next = signatures.EXPECTED
        builder.ret(self._box(result, value))

    def _listed(self, place: int) -> Any:
        return self.builder.load(cgutils.gep(self.builder, self.table, place))

    def _require(self, condition: Any) -> None:
        self.builder.cbranch(condition, rest := self.builder.append_basic_block(), self.unlike).set_weights([1000, 1])
        self.builder.position_at_end(rest)

    def _unbox(self, kind: Any, value: Any) -> Any:
        builder, place = self.builder, self.next
        if isinstance(kind, types.Array):
            self.next += signatures.FLAGS + 1
            self._require(builder.call(self.is_like, [value, cgutils.gep(builder, self.table, place)]))
            return self._borrow(kind, value)
        self.next += 1
        self._require(builder.icmp_unsigned("==", _field(builder, value, HEAD - 8, POINTER), self._listed(place)))
        if isinstance(kind, types.BaseTuple):
            self._require(builder.icmp_signed("==", _field(builder, value, HEAD, WORD), WORD(len(kind))))
            items = [self._unbox(item, self.api.tuple_getitem(value, n)) for n, item in enumerate(kind)]
            return self.context.make_tuple(builder, kind, items)
        assert isinstance(kind, types.Number | types.Boolean | types.NoneType), f"a kernel cannot take a {kind}"
        native = self.api.to_native_value(kind, value)
        with cgutils.if_unlikely(builder, native.is_error):
            builder.ret(POINTER(None))
        return native.value

    def _borrow(self, kind: Any, value: Any) -> Any:
        """The caller holds the array, so no reference is counted."""
        builder, sizes = self.builder, ir.ArrayType(WORD, kind.ndim).as_pointer()
        array, item = self.context.make_array(kind)(self.context, builder), self.context.get_data_type(kind.dtype)
        array.parent, array.data = value, _field(builder, value, DATA, item.as_pointer())
        array.shape, array.strides = (builder.load(_field(builder, value, at, sizes)) for at in (SHAPE, STRIDES))
        array.nitems = functools.reduce(builder.mul, cgutils.unpack_tuple(builder, array.shape), WORD(1))
        array.itemsize = WORD(self.context.get_abi_sizeof(item))
        return array._getvalue()

    def _box(self, kind: Any, value: Any) -> Any:
        builder = self.builder
        if isinstance(kind, types.BaseTuple):
            boxed = self.api.tuple_new(len(kind))
            for n, item in enumerate(kind):
                self.api.tuple_setitem(boxed, n, self._box(item, builder.extract_value(value, n)))
            return boxed
        if not isinstance(kind, types.Array):
            return self.api.from_native_value(kind, value)
        array, dtype = self.context.make_array(kind)(self.context, builder, value), self._listed(self.next)
        self.next += 1
        known = builder.bitcast(array._getpointer(), POINTER), self._listed(signatures.ARRAY), INT(kind.ndim), INT(1)
        boxed = _call(builder, "NRT_adapt_ndarray_to_python_acqref", POINTER, *known, dtype)
        is_new = builder.and_(cgutils.is_not_null(builder, boxed), builder.icmp_unsigned("!=", boxed, array.parent))
        with builder.if_then(builder.and_(is_new, cgutils.is_null(builder, array.meminfo))):  # a view of an argument
            self.api.incref(array.parent)
            builder.store(array.parent, cgutils.pointer_add(builder, boxed, BASE, POINTER.as_pointer()))
        if self.context.enable_nrt:
            self.context.nrt.decref(builder, kind, value)
        return boxed


def _array_check(module: Any) -> Any:
    """Writes a function that says whether an object is like the array that this place in the table describes."""
    function = ir.Function(module, ir.FunctionType(cgutils.bool_t, [POINTER, POINTER.as_pointer()]), "is_like")
    function.attributes.add("noinline")
    builder, (value, place) = ir.IRBuilder(function.append_basic_block()), function.args
    listed = [builder.load(cgutils.gep(builder, place, n)) for n in range(signatures.FLAGS + 1)]
    with builder.if_then(builder.icmp_unsigned("!=", _field(builder, value, HEAD - 8, POINTER), listed[0])):
        builder.ret(cgutils.false_bit)
    dimensions, mask, flags = (builder.ptrtoint(number, INT) for number in listed[signatures.DIMENSIONS :])
    dtypes = _field(builder, value, DTYPE, POINTER), listed[signatures.DTYPE]
    pairs = (
        (_field(builder, value, DIMENSIONS, INT), dimensions),
        (builder.and_(_field(builder, value, FLAGS, INT), mask), flags),
        (_call(builder, "PyObject_RichCompareBool", INT, *dtypes, INT(EQUAL)), INT(1)),
    )
    builder.ret(functools.reduce(builder.and_, (builder.icmp_signed("==", *pair) for pair in pairs)))
    return function


def _field(builder: Any, struct: Any, offset: int, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(struct, [WORD(offset)]), kind.as_pointer()))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _arrays(kind: Any) -> Iterator[Any]:
    if isinstance(kind, types.Array):
        yield kind
    for item in kind if isinstance(kind, types.BaseTuple) else ():
        yield from _arrays(item)
