"""Writes a traced program as a Triton kernel, in which a wide value is a block that one warp owns.

Triton is told nothing of alignment except for rows, so it always gives lane k to thread k % 32. Values then never
pass between threads except by the shuffles written here, and no kernel needs shared memory or a barrier.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from impasto.lanes.graph import Graph, Value, as_value
from impasto.lanes.memory import row_size

WARP = 32
VECTOR_BYTES = 16  # the widest load or store, which must start at a multiple of its size
_QUAD = VECTOR_BYTES // 4

_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "shl": "<<",
    "less": "<", "at_most": "<=", "equal": "==",
}  # fmt: skip
_UNSIGNED_OPERATORS = {"quotient": "//", "remainder": "%", "shr": ">>"}


def write_module(graph: Graph, *, interpreted: bool) -> str:
    """A module with one function, named as the graph, that takes `parameter_names(graph)` and does one task.

    Triton's interpreter cannot run inline PTX, so its text has plain arithmetic in place of that.
    """
    return _Writer(graph.width, interpreted).module(graph)


def parameter_names(graph: Graph) -> list[str]:
    return [f"a{index}" for index in range(1, len(graph.arguments))]


def _type_of(kind: str, wide: bool) -> str:
    return {"float": "tl.float32", "int": "tl.int32" if wide else "tl.int64", "bool": "tl.int1"}[kind]


def _literal(constant: Value, wide: bool) -> str:
    number = constant.detail
    if constant.kind == "float":
        return repr(number) if math.isfinite(number) else f"float('{number}')"
    half_range = 1 << (31 if wide else 63)
    return str((number + half_range) % (2 * half_range) - half_range)


def _sum(block: str) -> str:
    """Along the first axis. `tl.sum` itself works in the interpreter only if the whole process is set to that."""
    return f"tl.reduce({block}, 0, tl.standard._sum_combine)"


class _Writer:
    def __init__(self, width: int, interpreted: bool) -> None:
        self.width, self.interpreted = width, interpreted
        self.lines: list[str] = []
        self.depth = 1
        self.constants: dict[str, str] = {}
        self.results: dict[Value, str] = {}
        self.parts: dict[Value, list[str]] = {}  # the columns of rows, and the cells of scratch arrays
        self.numbers = itertools.count()

    def module(self, graph: Graph) -> str:
        parameters = parameter_names(graph)
        for argument, name in zip(graph.arguments, ["tl.program_id(0)", *parameters], strict=True):
            is_number = argument.op != "pointer"  # the interpreter guesses the type of a number from its size
            self.results[argument] = self.let(self.filled(name, argument.kind, wide=False)) if is_number else name
        self.block(graph.body)
        constants = [f"    {name} = {expression}" for expression, name in self.constants.items()]
        header = ["import triton.language as tl", "", "", f"def {graph.name}({', '.join(parameters)}):"]
        return "\n".join([*header, *constants, *self.lines, ""])

    # Expressions

    def emit(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    def let(self, expression: str) -> str:
        name = f"v{next(self.numbers)}"
        self.emit(f"{name} = {expression}")
        return name

    def constant(self, expression: str) -> str:
        return self.constants.setdefault(expression, f"c{len(self.constants)}")

    def indices(self, count: int) -> str:
        return self.constant(f"tl.arange(0, {count})")

    def filled(self, scalar: str, kind: str, wide: bool) -> str:
        return f"tl.full([{self.width if wide else ''}], {scalar}, {_type_of(kind, wide)})"

    def operand(self, value: Value, wide: bool = False) -> str:
        if value.op == "constant":
            return self.constant(self.filled(_literal(value, wide), value.kind, wide))
        result = self.results[value]
        if value.wide or not wide:
            return result
        if value.kind == "bool":  # the interpreter would spread a comparison as the type of what was compared
            return f"({self.filled(f'{result}.to(tl.int32)', 'int', wide)} != 0)"
        return self.filled(result, value.kind, wide)

    def approximate(self, instruction: str, x: str, plain: str) -> str:
        """One instruction of the special function unit, where Triton would spend several on the last bit."""
        if self.interpreted:
            return plain
        return f"tl.inline_asm_elementwise('{instruction}.approx.ftz.f32 $0, $1;', '=f,f', [{x}], tl.float32, True, 1)"

    def side_effect(self, instruction: str, *addresses: str) -> None:
        """PTX with no result, although Triton insists on one."""
        if not self.interpreted:
            constraints, args = "=r" + ",l" * len(addresses), ", ".join(addresses)
            self.emit(f"tl.inline_asm_elementwise('{instruction}', '{constraints}', [{args}], tl.int32, False, 1)")

    # Statements

    def block(self, statements: Sequence[Value]) -> None:
        for statement in statements:
            if hasattr(self, f"on_{statement.op}"):
                expression = getattr(self, f"on_{statement.op}")(statement, *statement.args)
            else:
                expression = self.lanewise(statement, *(self.operand(arg, statement.wide) for arg in statement.args))
            if expression is not None:
                self.results[statement] = self.let(expression)

    def lanewise(self, statement: Value, x: str, *rest: str) -> str:
        type_ = _type_of(statement.kind, statement.wide)
        match statement.op:
            case "spread":
                return x
            case "where":
                return f"tl.where({x}, {', '.join(rest)})"
            case "minimum" | "maximum":
                return self.extreme(statement, x, *rest)
            case "neg":
                return f"{x} * -1"  # Triton's own minus is 0 - x, which costs an instruction
            case "not":
                return f"~{x}"
            case "abs" | "floor" | "sqrt" | "rsqrt" | "exp2":
                return f"tl.{statement.op}({x})"
            case "log2":
                return self.approximate("lg2", x, f"tl.log2({x})")
            case "to_float" | "to_int":
                return f"{x}.to({type_})"
            case "lowest_bit":  # alone it is a power of two, whose exponent a float holds
                return f"((({x} & -{x}).to(tl.float32).to(tl.int32, bitcast=True) >> 23 & 255) - 127).to({type_})"
            case op if op in _UNSIGNED_OPERATORS:
                a, b = (f"{operand}.to({type_.replace('int', 'uint')})" for operand in (x, *rest))
                return f"({a} {_UNSIGNED_OPERATORS[op]} {b}).to({type_})"
        return f"{x} {_OPERATORS[statement.op]} {rest[0]}"

    def extreme(self, statement: Value, a: str, b: str) -> str:
        """`b` if either is NaN. The GPU's instruction gives the other one, which is the same for a constant `b`."""
        if statement.args[1].op == "constant" and not self.interpreted:
            return f"tl.{statement.op}({a}, {b})"
        return f"tl.where({a} {'<' if statement.op == 'minimum' else '>'} {b}, {a}, {b})"

    def on_div(self, statement: Value, dividend: Value, divisor: Value) -> str:
        plain = f"1.0 / {self.operand(divisor)}"
        inverse = plain if divisor.op == "constant" else self.approximate("rcp", self.operand(divisor), plain)
        return f"{self.operand(dividend, statement.wide)} * ({inverse})"

    def on_sloped(self, _: Value, value: Value, *_slopes: Value) -> str:
        return self.operand(value)

    def on_lane_index(self, _: Value) -> str:
        return self.indices(self.width)

    def on_any_lane(self, _: Value, mask: Value) -> str:
        return f"{_sum(f'{self.operand(mask, wide=True)}.to(tl.int32)')} != 0"

    @contextmanager
    def nested(self, header: str) -> Iterator[None]:
        self.emit(header)
        self.depth += 1
        yield
        self.depth -= 1

    def on_when(self, statement: Value, condition: Value) -> None:
        if statement.body:
            with self.nested(f"if {self.operand(condition)}:"):
                self.block(statement.body)

    def on_loop(self, statement: Value, going: Value) -> None:
        with self.nested(f"while {self.results[going]}:"):
            self.block(statement.body)

    def on_variable(self, _: Value, initial: Value) -> str:
        return self.operand(initial)

    def on_read(self, _: Value, cell: Value) -> str:
        return self.results[cell]

    def on_write(self, _: Value, cell: Value, value: Value) -> None:
        self.emit(f"{self.results[cell]} = {self.operand(value)}")

    # Registers cannot be indexed, so an access to a scratch array visits every cell.

    def on_scratch(self, statement: Value) -> None:
        self.parts[statement] = [self.let(self.operand(as_value(0.0), wide=True)) for _ in range(statement.detail)]

    def on_read_at(self, _: Value, scratch: Value, at: Value) -> str:
        found, *others = self.parts[scratch]
        for index, cell in enumerate(others, start=1):
            found = self.let(f"tl.where({self.operand(at)} == {index}, {cell}, {found})")
        return found

    def on_write_at(self, _: Value, scratch: Value, at: Value, value: Value) -> None:
        for index, cell in enumerate(self.parts[scratch]):
            self.emit(f"{cell} = tl.where({self.operand(at)} == {index}, {self.operand(value)}, {cell})")

    # Memory

    def address(self, pointer: Value, at: Value) -> str:
        return f"{self.results[pointer]} + {self.operand(at)}"

    def fetch(self, statement: Value, address: str) -> str:
        return f"tl.load({address}).to({_type_of(statement.kind, statement.wide)})"

    def on_get(self, statement: Value, pointer: Value, at: Value) -> str:
        return self.fetch(statement, self.address(pointer, at))

    on_gather = on_get

    def on_put(self, _: Value, pointer: Value, at: Value, value: Value) -> None:
        # One thread stores for all. These cost no instruction, but keep the others' loads on their side of it.
        self.side_effect("bar.warp.sync -1;")
        self.emit(f"tl.store({self.address(pointer, at)}, {self.operand(value)})")
        self.side_effect("bar.warp.sync -1;")

    def on_prefetch(self, _: Value, pointer: Value, at: Value) -> None:
        self.side_effect("prefetch.global.L1 [$1];", self.address(pointer, at))

    def on_scatter(self, _: Value, pointer: Value, at: Value, value: Value, mask: Value) -> None:
        self.emit(f"tl.store({self.address(pointer, at)}, {self.operand(value)}, {self.operand(mask, wide=True)})")

    def run_addresses(self, run: int, pointer: Value, at: Value, stride: Value) -> str:
        lanes = self.indices(self.width)
        within, which = (self.constant(f"({lanes} {operator} {run}).to(tl.int64)") for operator in ("%", "//"))
        offsets = within if run == self.width else f"({which} * {self.operand(stride)} + {within})"
        return f"{self.results[pointer]} + {offsets} + {self.operand(at)}"

    def on_load(self, statement: Value, *place: Value) -> str:
        return self.fetch(statement, self.run_addresses(statement.detail, *place))

    def on_store(self, statement: Value, pointer: Value, at: Value, stride: Value, value: Value) -> None:
        self.emit(f"tl.store({self.run_addresses(statement.detail, pointer, at, stride)}, {self.operand(value)})")

    def quad_addresses(self, pointer: Value, first: Value, count: int, column: int) -> str:
        """[width, 4] addresses of four columns of one row a lane, which each thread moves as a vector."""
        size = row_size(count)
        offsets = self.constant(f"{self.indices(self.width)}[:, None] * {size} + {self.indices(_QUAD)}[None, :]")
        addresses = f"{self.results[pointer]} + {self.operand(first)} * {size} + {offsets} + {column}"
        return f"tl.multiple_of({addresses}, [4, {VECTOR_BYTES}])"

    def on_load_rows(self, statement: Value, pointer: Value, first: Value) -> None:
        self.parts[statement] = []
        for column in range(0, statement.detail, _QUAD):
            quads = f"tl.load({self.quad_addresses(pointer, first, statement.detail, column)})"
            even, odd = self.split(f"tl.reshape({quads}, [{self.width}, 2, 2])")
            (a, c), (b, d) = self.split(even), self.split(odd)
            self.parts[statement] += [a, b, c, d]

    def split(self, pairs: str) -> tuple[str, str]:
        first, second = f"v{next(self.numbers)}", f"v{next(self.numbers)}"
        self.emit(f"{first}, {second} = tl.split({pairs})")
        return first, second

    def on_column(self, statement: Value, rows: Value) -> str:
        return self.parts[rows][int(statement.detail)]

    def on_store_rows(self, _: Value, pointer: Value, first: Value, *columns: Value) -> None:
        padded = [*columns, *[as_value(0.0)] * (row_size(len(columns)) - len(columns))]
        for column in range(0, len(padded), _QUAD):
            a, b, c, d = (self.operand(value, wide=True) for value in padded[column : column + _QUAD])
            quads = f"tl.reshape(tl.join(tl.join({a}, {c}), tl.join({b}, {d})), [{self.width}, {_QUAD}])"
            self.emit(f"tl.store({self.quad_addresses(pointer, first, len(columns), column)}, {quads})")

    def on_add_sums(self, _: Value, pointer: Value, row: Value, *columns: Value) -> None:
        start, threads = f"{self.results[pointer]} + {self.operand(row)} * {row_size(len(columns))}", self.indices(WARP)
        for offset in range(0, len(columns), WARP):
            group = columns[offset : offset + WARP]
            sums = self.transposed_sums([self.operand(column) for column in group])
            self.emit(f"tl.atomic_add({start} + {offset} + {threads}, {sums}, {threads} < {len(group)}, 'relaxed')")

    def transposed_sums(self, columns: list[str]) -> str:
        """A block in which thread k holds the sum of column k, for about one shuffle a column.

        At each level a thread keeps one column of every pair, and sends its share of the other to its partner.
        """
        threads = self.indices(WARP)
        sums = [self.let(_sum(f"tl.reshape({column}, [{self.width // WARP}, {WARP}])")) for column in columns]
        for bit in (1, 2, 4, 8, 16):
            high, partner = self.constant(f"({threads} & {bit}) != 0"), self.constant(f"{threads} ^ {bit}")
            pairs = [(a, b or a) for a, b in itertools.zip_longest(sums[::2], sums[1::2])]
            sums = [
                self.let(f"tl.where({high}, {b}, {a}) + tl.gather(tl.where({high}, {a}, {b}), {partner}, 0)")
                for a, b in pairs
            ]
        return sums[0]
