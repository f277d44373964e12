"""Writes a traced program as a Triton kernel, in which a wide value is a block that one warp owns.

Triton is told nothing of alignment, so it always gives lane k to thread k % 32. Values then never pass between
threads except by the shuffles written here, and no kernel needs shared memory or a barrier.
"""

import itertools
import math
from collections.abc import Sequence

from impasto.lanes.graph import Graph, Value, as_value
from impasto.lanes.memory import row_size
from impasto.lanes.triton_dialects import QUAD, Plain

WARP = 32

_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "shl": "<<",
    "less": "<", "at_most": "<=", "equal": "==",
}  # fmt: skip
_UNSIGNED_OPERATORS = {"quotient": "//", "remainder": "%", "shr": ">>"}


def write_module(graph: Graph, dialect: Plain) -> str:
    """A module with one function, named as the graph, that takes `parameter_names(graph)` and does one task."""
    return _Writer(graph.width, dialect).module(graph)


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
    def __init__(self, width: int, dialect: Plain) -> None:
        self.width, self.dialect = width, dialect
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
            case "minimum" | "maximum" if statement.args[1].op == "constant":
                return self.dialect.extreme_with_constant(statement.op, x, *rest)
            case "minimum" | "maximum":
                return self.dialect.extreme(statement.op, x, *rest)
            case "neg":
                return f"{x} * -1"  # Triton's own minus is 0 - x, which costs an instruction
            case "not":
                return f"~{x}"
            case "abs" | "floor" | "sqrt" | "rsqrt" | "exp2":
                return f"tl.{statement.op}({x})"
            case "log2":
                return self.dialect.log2(x)
            case "to_float" | "to_int":
                return f"{x}.to({type_})"
            case "lowest_bit":  # alone it is a power of two, whose exponent a float holds
                return f"((({x} & -{x}).to(tl.float32).to(tl.int32, bitcast=True) >> 23 & 255) - 127).to({type_})"
            case op if op in _UNSIGNED_OPERATORS:
                a, b = (f"{operand}.to({type_.replace('int', 'uint')})" for operand in (x, *rest))
                return f"({a} {_UNSIGNED_OPERATORS[op]} {b}).to({type_})"
        return f"{x} {_OPERATORS[statement.op]} {rest[0]}"

    def on_div(self, statement: Value, dividend: Value, divisor: Value) -> str:
        dialect = Plain() if divisor.op == "constant" else self.dialect  # the compiler cannot fold PTX
        return f"{self.operand(dividend, statement.wide)} * ({dialect.reciprocal(self.operand(divisor))})"

    def on_sloped(self, _: Value, value: Value, *_slopes: Value) -> str:
        return self.operand(value)

    def on_lane_index(self, _: Value) -> str:
        return self.indices(self.width)

    def on_any_lane(self, _: Value, mask: Value) -> str:
        return f"{_sum(f'{self.operand(mask, wide=True)}.to(tl.int32)')} != 0"

    def nest(self, header: str, body: Sequence[Value]) -> None:
        if body:
            self.emit(header)
            self.depth += 1
            self.block(body)
            self.depth -= 1

    def on_when(self, statement: Value, condition: Value) -> None:
        self.nest(f"if {self.operand(condition)}:", statement.body)

    def on_loop(self, statement: Value, going: Value) -> None:
        self.nest(f"while {self.results[going]}:", statement.body)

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

    def fetch(self, statement: Value, pointer: Value, address: str) -> str:
        if pointer.detail == "float32":
            return self.dialect.load_floats(address, 1)
        return f"tl.load({address}).to({_type_of(statement.kind, statement.wide)})"

    def on_get(self, statement: Value, pointer: Value, at: Value) -> str:
        return self.fetch(statement, pointer, self.address(pointer, at))

    on_gather = on_get

    def on_put(self, _: Value, pointer: Value, at: Value, value: Value) -> None:
        # One thread stores for all, so the others' loads must stay on their own side of the store.
        self.emit(self.dialect.fence())
        self.emit(f"tl.store({self.address(pointer, at)}, {self.operand(value)})")
        self.emit(self.dialect.fence())

    def on_prefetch(self, _: Value, pointer: Value, at: Value) -> None:
        self.emit(self.dialect.prefetch(self.address(pointer, at)))

    def on_scatter(self, _: Value, pointer: Value, at: Value, value: Value, mask: Value) -> None:
        self.emit(f"tl.store({self.address(pointer, at)}, {self.operand(value)}, {self.operand(mask, wide=True)})")

    def run_addresses(self, run: int, pointer: Value, at: Value, stride: Value) -> str:
        lanes = self.indices(self.width)
        within, which = (self.constant(f"({lanes} {operator} {run}).to(tl.int64)") for operator in ("%", "//"))
        offsets = within if run == self.width else f"({which} * {self.operand(stride)} + {within})"
        return f"{self.results[pointer]} + {offsets} + {self.operand(at)}"

    def on_load(self, statement: Value, pointer: Value, *place: Value) -> str:
        return self.fetch(statement, pointer, self.run_addresses(statement.detail, pointer, *place))

    def on_store(self, statement: Value, pointer: Value, at: Value, stride: Value, value: Value) -> None:
        address, lanes = self.run_addresses(statement.detail, pointer, at, stride), self.operand(value)
        is_float = pointer.detail == "float32"
        self.emit(self.dialect.store_floats(address, [lanes]) if is_float else f"tl.store({address}, {lanes})")

    def row_address(self, pointer: Value, rows: Value, count: int, wide: bool) -> str:
        """Of one row, or of one a lane."""
        row = f"({self.operand(rows)} + {self.indices(self.width)})" if wide and not rows.wide else self.operand(rows)
        return self.let(f"{self.results[pointer]} + {row}.to(tl.int64) * {row_size(count)}")

    def on_load_rows(self, statement: Value, pointer: Value, rows: Value) -> None:
        start, self.parts[statement] = self.row_address(pointer, rows, statement.detail, statement.wide), []
        for column in range(0, statement.detail, QUAD):
            names = [f"v{next(self.numbers)}" for _ in range(QUAD)]
            self.emit(f"{', '.join(names)} = {self.dialect.load_floats(f'{start} + {column}', QUAD)}")
            self.parts[statement] += names

    on_get_row = on_load_rows

    def on_column(self, statement: Value, rows: Value) -> str:
        return self.parts[rows][int(statement.detail)]

    def on_store_rows(self, _: Value, pointer: Value, rows: Value, *columns: Value) -> None:
        start = self.row_address(pointer, rows, len(columns), wide=True)
        padding = [as_value(0.0)] * (row_size(len(columns)) - len(columns))
        values = [self.operand(value, wide=True) for value in (*columns, *padding)]
        for column in range(0, len(values), QUAD):
            self.emit(self.dialect.store_floats(f"{start} + {column}", values[column : column + QUAD]))

    def on_add_rows(self, _: Value, pointer: Value, rows: Value, *columns: Value) -> None:
        start = self.row_address(pointer, rows, len(columns), wide=True)
        for index, column in enumerate(columns):
            self.emit(f"tl.atomic_add({start} + {index}, {self.operand(column)}, None, 'relaxed')")

    def on_add_sums(self, _: Value, pointer: Value, row: Value, *columns: Value) -> None:
        start, threads = self.row_address(pointer, row, len(columns), wide=False), self.indices(WARP)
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
