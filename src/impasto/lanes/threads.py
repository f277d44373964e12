"""The threads that CPU kernels run on.

A step is a dozen short kernels, so waking a Python thread for each would cost more than some of them. The helpers
instead stay in native code, without the GIL, and watch for the next job. They go to sleep when none comes.
"""

import ctypes
import sys
import threading

import torch

_PATIENCE = 4000  # turns that a helper yields before it sleeps: a millisecond or two

# The leader posts a job under a new number, works on it, withdraws it, and waits for whoever joined in. A helper
# signs in before it checks that the job is still posted, so the leader never waits for one that is late.
CREW_MODULE = """
@jobs = internal global i64 0
@posted = internal global i64 0
@signed_in = internal global i64 0
@kernel = internal global ptr null
@packed = internal global ptr null
@tasks = internal global i64 0
@claim = internal global i64 0
@next_task = internal global [16 x i64] zeroinitializer, align 128

define void @lead(ptr %kernel, ptr %packed, i64 %tasks, i64 %claim, ptr %yield) {
  store ptr %kernel, ptr @kernel
  store ptr %packed, ptr @packed
  store i64 %tasks, ptr @tasks
  store i64 %claim, ptr @claim
  store i64 0, ptr @next_task
  %before = load i64, ptr @jobs
  %job = add i64 %before, 1
  store i64 %job, ptr @jobs
  store atomic i64 %job, ptr @posted seq_cst, align 8
  call void %kernel(ptr %packed, ptr @next_task, i64 %tasks, i64 %claim)
  store atomic i64 0, ptr @posted seq_cst, align 8
  br label %check
check:
  %working = load atomic i64, ptr @signed_in seq_cst, align 8
  %alone = icmp eq i64 %working, 0
  br i1 %alone, label %finish, label %wait
wait:
  call i32 %yield()
  br label %check
finish:
  ret void
}

define void @help(i64 %patience, ptr %yield) {
entry:
  br label %watch
watch:
  %done = phi i64 [0, %entry], [%job, %sign_out], [%done, %wait]
  %left = phi i64 [%patience, %entry], [%patience, %sign_out], [%fewer, %wait]
  %job = load atomic i64, ptr @posted seq_cst, align 8
  %is_new = icmp ugt i64 %job, %done
  br i1 %is_new, label %sign_in, label %wait
sign_in:
  atomicrmw add ptr @signed_in, i64 1 seq_cst
  %now = load atomic i64, ptr @posted seq_cst, align 8
  %still = icmp eq i64 %now, %job
  br i1 %still, label %work, label %sign_out
work:
  %kernel = load ptr, ptr @kernel
  %packed = load ptr, ptr @packed
  %tasks = load i64, ptr @tasks
  %claim = load i64, ptr @claim
  call void %kernel(ptr %packed, ptr @next_task, i64 %tasks, i64 %claim)
  br label %sign_out
sign_out:
  atomicrmw sub ptr @signed_in, i64 1 seq_cst
  br label %watch
wait:
  call i32 %yield()
  %fewer = sub i64 %left, 1
  %bored = icmp eq i64 %fewer, 0
  br i1 %bored, label %finish, label %watch
finish:
  ret void
}
"""

_POINTER, _INTEGER = ctypes.c_void_p, ctypes.c_int64
_LEAD = ctypes.CFUNCTYPE(None, _POINTER, ctypes.c_char_p, _INTEGER, _INTEGER, _POINTER)
_HELP = ctypes.CFUNCTYPE(None, _INTEGER, _POINTER)
_CLAIMS_PER_THREAD = 128  # enough to even out the load, few enough that claiming costs nothing

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield


def thread_count() -> int:
    """Follows `torch.set_num_threads`, so that one setting governs everything."""
    return torch.get_num_threads()


class Crew:
    """Shares a kernel's tasks among `size` threads, one of which is the caller's."""

    def __init__(self, size: int, lead: int, help_: int) -> None:
        """`lead` and `help_` are addresses in a copy of `CREW_MODULE` that no other crew uses."""
        self._size, self._lead, self._help = size, _LEAD(lead), _HELP(help_)
        self._one_job = threading.Lock()
        self._asleep: list[threading.Lock] = []
        for _ in range(size - 1):
            threading.Thread(target=self._serve, name="impasto", daemon=True).start()

    def run(self, kernel: int, packed: bytes, tasks: int) -> None:
        with self._one_job:
            while self._asleep:
                self._asleep.pop().release()
            self._lead(kernel, packed, tasks, max(1, tasks // (_CLAIMS_PER_THREAD * self._size)), _yield)

    def _serve(self) -> None:
        alarm = threading.Lock()
        alarm.acquire()
        while True:
            self._help(_PATIENCE, _yield)
            self._asleep.append(alarm)
            alarm.acquire()
