"""Writes a traced program as an LLVM module: the loop over tasks, and each statement within it."""

from collections.abc import Sequence
from dataclasses import dataclass

from impasto.lanes import llvm_maths, llvm_memory
from impasto.lanes.graph import Graph, Value
from impasto.lanes.llvm_assembly import FLOATS, INTS, WIDTH, Assembly, Operand, literal, type_of


@dataclass(frozen=True)
class Host:
    """The processor to compile for, in LLVM's words."""

    triple: str
    cpu: str
    features: str


def write_module(graph: Graph, host: Host) -> str:
    """A module with `kernel(packed arguments, next task, tasks, claim)`, which claims tasks until none is left."""
    return _Writer(host).module(graph)


class _Writer(Assembly):
    def __init__(self, host: Host) -> None:
        super().__init__(host.features)
        self.host = host

    def module(self, graph: Graph) -> str:
        for index, argument in enumerate(graph.arguments[1:]):
            place = self.let("ptr", f"getelementptr i64, ptr %packed, i64 {index}")
            type_ = "ptr" if argument.op == "pointer" else "double" if argument.kind == "float" else "i64"
            loaded = self.let(type_, f"load {type_}, {place}, align 1")
            self.results[argument] = self.cast("fptrunc", loaded, "float") if type_ == "double" else loaded
        self.results[graph.arguments[0]] = Operand("i64", "%task")
        is_x86 = self.host.triple.startswith("x86")
        if is_x86:
            # Adam's squared gradients underflow, and some processors take a hundred cycles for each denormal.
            saved, flushing = self.allocate("i32"), self.allocate("i32")
            self.call("void", "x86.sse.stmxcsr", saved)
            self.lines.append(f"store i32 {0x9FC0}, {flushing}")
            self.call("void", "x86.sse.ldmxcsr", flushing)
        self.lines += [
            "br label %claim",
            "claim:",
            "%first = atomicrmw add ptr %next_task, i64 %claim_size monotonic",
            "%wanted = add i64 %first, %claim_size",
            "%any_left = icmp slt i64 %first, %tasks",
            "br i1 %any_left, label %work, label %finish",
            "work:",
            "%task = phi i64 [%first, %claim], [%following, %advance]",
        ]
        self.block(graph.body)
        self.lines += [
            "br label %advance",
            "advance:",
            "%following = add i64 %task, 1",
            "%claimed = icmp slt i64 %following, %wanted",
            "%exists = icmp slt i64 %following, %tasks",
            "%more = and i1 %claimed, %exists",
            "br i1 %more, label %work, label %claim",
            "finish:",
        ]
        if is_x86:
            self.call("void", "x86.sse.ldmxcsr", saved)
        return "\n".join(
            [
                f'target triple = "{self.host.triple}"',
                *self.declarations,
                "define void @kernel(ptr %packed, ptr %next_task, i64 %tasks, i64 %claim_size) #0 {",
                *self.allocations,
                *self.lines,
                "ret void }",
                'attributes #0 = { nounwind "min-legal-vector-width"="512" "probe-stack"="inline-asm" "no-builtins" }',
            ]
        )

    def block(self, statements: Sequence[Value]) -> None:
        for statement in statements:
            if hasattr(self, f"on_{statement.op}"):
                result = getattr(self, f"on_{statement.op}")(statement, *statement.args)
            elif hasattr(llvm_memory, f"on_{statement.op}"):
                result = getattr(llvm_memory, f"on_{statement.op}")(self, statement, *statement.args)
            else:
                result = self.lanewise(statement.op, *(self.operand(arg, statement.wide) for arg in statement.args))
            self.results[statement] = result

    def lanewise(self, op: str, x: Operand, *rest: Operand) -> Operand:
        wide = x.type.startswith("<")
        match op:
            case "spread":
                return x
            case "where":
                return self.let(rest[0].type, f"select {x}, {rest[0]}, {rest[1]}")
            case "minimum" | "maximum":
                return self.extreme(op, x, *rest)
            case "less" | "at_most" | "equal":
                return self.compare(op, x, *rest)
            case "neg":
                return self.binary("mul", x, -1)
            case "not":
                return self.binary("xor", x, -1)
            case "abs" | "floor" | "sqrt":
                return self.rounded_or_root("fabs" if op == "abs" else op, x)
            case "to_float":
                return self.cast("sitofp", x, type_of("float", wide))
            case "to_int":
                return self.cast("fptosi", x, type_of("int", wide))
            case "lowest_bit":
                return self.call("i64", "cttz.i64", x, literal("i1", 1))
            case "rsqrt" | "exp2" | "log2":
                result: Operand = getattr(llvm_maths, op)(self, x)
                return result
        return self.binary(op, x, *rest)

    def on_sloped(self, _: Value, value: Value, *_slopes: Value) -> Operand:
        return self.operand(value)

    def on_lane_index(self, _: Value) -> Operand:
        return Operand(INTS, f"<{', '.join(f'i32 {lane}' for lane in range(WIDTH))}>")

    def on_any_lane(self, _: Value, mask: Value) -> Operand:
        return self.call("i1", f"vector.reduce.or.v{WIDTH}i1", self.operand(mask, wide=True))

    def on_when(self, statement: Value, condition: Value) -> None:
        label = next(self.numbers)
        self.lines += [f"br {self.operand(condition)}, label %then{label}, label %after{label}", f"then{label}:"]
        self.block(statement.body)
        self.lines += [f"br label %after{label}", f"after{label}:"]

    def on_loop(self, statement: Value, going: Value) -> None:
        label = next(self.numbers)
        self.lines += [f"br label %test{label}", f"test{label}:"]
        self.lines += [f"br {self.on_read(going, going)}, label %body{label}, label %after{label}", f"body{label}:"]
        self.block(statement.body)
        self.lines += [f"br label %test{label}", f"after{label}:"]

    def on_variable(self, statement: Value, initial: Value) -> Operand:
        self.results[statement] = self.allocate(type_of(statement.kind, statement.wide))
        self.on_write(statement, statement, initial)
        return self.results[statement]

    def on_read(self, _: Value, cell: Value) -> Operand:
        type_ = type_of(cell.kind, cell.wide)
        return self.let(type_, f"load {type_}, {self.results[cell]}")

    def on_write(self, _: Value, cell: Value, value: Value) -> None:
        self.lines.append(f"store {self.operand(value)}, {self.results[cell]}")

    def on_scratch(self, statement: Value) -> Operand:
        # One more than asked, so that arrays of a round size do not all fall on the same cache sets.
        return self.allocate(f"[{statement.detail + 1} x {FLOATS}]")

    def scratch_cell(self, scratch: Value, at: Value) -> Operand:
        return self.let("ptr", f"getelementptr inbounds {FLOATS}, {self.results[scratch]}, {self.operand(at)}")

    def on_read_at(self, _: Value, scratch: Value, at: Value) -> Operand:
        return self.let(FLOATS, f"load {FLOATS}, {self.scratch_cell(scratch, at)}")

    def on_write_at(self, _: Value, scratch: Value, at: Value, value: Value) -> None:
        self.lines.append(f"store {self.operand(value)}, {self.scratch_cell(scratch, at)}")
