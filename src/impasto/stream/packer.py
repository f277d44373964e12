"""From a source to the bytes of a stream: how fine it is, which part is refitted, and where chunks end."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from torch import Tensor

from impasto.errors import ImpastoError
from impasto.formats.description import Description
from impasto.model import Model
from impasto.stream.judge import Judge
from impasto.stream.pieces import Piece
from impasto.stream.plan import Offer, Plan
from impasto.stream.reader import PIECE_OVERHEAD, Receiver, assembled
from impasto.stream.refit import refitted
from impasto.stream.source import Source

_FIDELITY, _EXACT = 50.0, 60.0  # dB; rounding a picture to 8 bits alone gives 59
_BYTES_A_SPLAT, _SPARE_BYTES = 28, 4096  # before refitting, which adds a few
_REFITTED_SHARES = 0.1, 0.18, 0.25, 0.33  # of the stream: the prefixes that its first pieces are fitted to
_ROOM_TO_REFIT = 0.96  # of a size that must be kept to
_CHUNK_SHARE = 0.012  # of the stream
_VALUES_THAT_MATTER = 60  # of a splat, for a first guess at the noise
_MOST_ATTEMPTS, _CLOSE_ENOUGH = 6, 0.05
_ANY_NOISE = 1e100  # at which all steps are the coarsest
_COARSER = 4.0  # in noise, which doubles the steps


class Stream(NamedTuple):
    data: bytes
    primitives: int
    error: float


@dataclass(frozen=True)
class Packer:
    judge: Judge
    source: Source

    @cached_property
    def whole_plan(self) -> Plan:
        return self._plan(_BYTES_A_SPLAT * len(self.judge.model) + _SPARE_BYTES, _FIDELITY)

    def whole(self) -> Stream:
        """Its start is refitted to be seen alone. The later pieces lead back to the model's own values."""
        offers = self.whole_plan.chosen(math.inf)
        ends = list(accumulate(offer.size for offer in offers))
        counts = [max(bisect_right(ends, share * ends[-1]), 1) for share in _REFITTED_SHARES]
        early = refitted(self.source, self.whole_plan, [offers[:count] for count in counts], self.judge)
        targets = [early if number < counts[-1] else self.source.values for number in range(len(offers))]
        return self._chunked(list(self._payloads(offers, targets)))

    def within(self, max_bytes: int) -> Stream:
        """All of it is refitted, unless it is so fine that this does harm."""
        header = len(assembled(Description.of(self.judge.model), self.source.columns, [])) + 2
        room = max_bytes - header
        coarsest = Plan(self.source.blocks[:1], _ANY_NOISE)
        if (least := header + coarsest.first_size) > max_bytes:
            raise ImpastoError(
                f"No stream of this model fits {max_bytes:,} bytes. Raise --max-bytes to {least:,} or more."
            )
        plan = self.whole_plan
        if plan.size < room:
            plan = self._plan(room, _EXACT)
        while plan.first_size > room:  # it ends, since enough noise makes the coarsest plan
            plan = Plan(self.source.blocks, plan.noise * _COARSER)
        plain, offers = [offer.payload for offer in plan.chosen(room)], plan.chosen(room * _ROOM_TO_REFIT)
        values = refitted(self.source, plan, [offers], self.judge)
        tuned = list(self._payloads(offers, [values] * len(offers)))
        tuned = tuned[: bisect_right(list(accumulate(len(payload) + PIECE_OVERHEAD for payload in tuned)), room)]
        return self._chunked(min(filter(None, (plain, tuned)), key=self._error))

    def _plan(self, room: int, fidelity: float) -> Plan:
        """Searches for the noise at which the stream just fits, or is just faithful enough."""
        wanted_error = 10 ** (-fidelity / 10)
        noise = wanted_error / (_VALUES_THAT_MATTER * len(self.judge.model))
        for _ in range(_MOST_ATTEMPTS):
            plan = Plan(self.source.blocks, noise)
            error = self._error([offer.payload for offer in plan.chosen(math.inf)])
            # The error goes with the noise, and the size with about its fifth root.
            factor = max(wanted_error / (error + 1e-30), (plan.size / max(room, 1)) ** 5)
            if abs(math.log(factor)) < _CLOSE_ENOUGH:
                break
            noise *= min(max(factor, 1e-2), 1e2)
        return plan

    def _payloads(self, offers: Sequence[Offer], targets: Sequence[Tensor]) -> Iterator[bytes]:
        """Each offer's piece, made to lead from what has been sent to its own target."""
        sent, opened = np.zeros(self.source.values.shape, np.float32), 0
        for offer, target in zip(offers, targets, strict=True):
            block = offer.block
            place = block.columns, self.source.tiers[block.tier]
            piece = Piece.near(block.tier, block.first_column, offer.rungs, target[place].cpu().numpy() - sent[place])
            sent[place] += piece.amounts()
            yield piece.to_bytes(opens_tier=block.tier == opened)
            opened += block.tier == opened

    def _receiver(self) -> Receiver:
        return Receiver(Description.of(self.judge.model), self.source.columns)

    def decoded(self, payloads: Sequence[bytes]) -> Model:
        receiver = self._receiver()
        for payload in payloads:
            receiver.add(payload)
        return receiver.model()

    def _error(self, payloads: Sequence[bytes]) -> float:
        return self.judge.error(self.decoded(payloads))

    def _chunked(self, payloads: Sequence[bytes]) -> Stream:
        """A chunk ends only where the pictures are measured to be better than after the one before."""
        receiver, total = self._receiver(), sum(map(len, payloads))
        starts, errors, size, measured_at = [0], [math.inf], 0, 0
        for count, payload in enumerate(payloads, start=1):
            receiver.add(payload)
            size += len(payload)
            if count == len(payloads):
                error = self.judge.error(receiver.model())
                while len(starts) > 1 and errors[-1] < error:  # the last must end, so it takes in any that beat it
                    del starts[-1], errors[-1]
            elif size - measured_at >= min(_CHUNK_SHARE * total, measured_at / 4):
                error, measured_at = self.judge.error(receiver.model()), size
                if error < errors[-1]:
                    starts.append(count)
                    errors.append(error)
        chunks = [payloads[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
        data = assembled(Description.of(self.judge.model), self.source.columns, chunks)
        return Stream(data, receiver.splat_count, error)
