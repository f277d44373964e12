"""A multilayer perceptron, with ReLUs or with sines (Sitzmann et al. 2020). Its parameters are one flat tensor."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from impasto.lanes import CPU, Buffer, Program, Value, cos_sin, gradients, lane_count, maximum, target_for
from impasto.networks import products_cpu, products_gpu
from impasto.networks.sheets import VECTORS, Batch


@dataclass(frozen=True)
class Perceptron:
    sizes: tuple[int, ...]  # of the input, of each hidden layer, and of the output
    frequency: float = 0.0  # above 0 it has sines, and the first layer's are this much faster

    @property
    def parameter_count(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes))

    def layers(self, parameters: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of each layer's weights [outputs, inputs] and biases [outputs], in the order they are stored."""
        shapes = list(pairwise(self.sizes))
        parts = torch.split(parameters, [size for inputs, outputs in shapes for size in (inputs * outputs, outputs)])
        return [
            (weights.view(len(biases), -1), biases) for weights, biases in zip(parts[::2], parts[1::2], strict=True)
        ]

    def frequency_at(self, layer: int) -> float:
        return self.frequency if layer == 0 else float(self.frequency > 0)

    def start(self, generator: torch.Generator) -> Tensor:
        parameters = 2 * torch.rand(self.parameter_count, generator=generator) - 1
        for layer, (weights, biases) in enumerate(self.layers(parameters)):
            has_sines = self.frequency and layer < len(self.sizes) - 2
            weights *= (math.sqrt(6) / self.frequency_at(layer) if has_sines else 1) / math.sqrt(self.sizes[layer])
            biases /= math.sqrt(self.sizes[layer])
        return parameters


class Pass:
    """A perceptron run on a sheet, giving the sheet `output`. Its sheets are the batch's, under `name`."""

    def __init__(self, network: Perceptron, parameters: Tensor, inputs: Tensor, batch: Batch, name: str) -> None:
        self._network, self._layers, self._batch = network, network.layers(parameters), batch
        self._products = products_cpu if target_for(inputs.device) is CPU else products_gpu
        self._inputs, self._sums = [inputs], []
        for layer, (weights, biases) in enumerate(self._layers):
            self.output = batch.sheet(f"{name}_sums_{layer}", len(biases))
            self._products.transform(weights, biases, self._inputs[-1], self.output)
            if layer < len(self._layers) - 1:
                # A ReLU's slope can be told from its result, so that may replace its argument.
                hidden = batch.sheet(f"{name}_hidden_{layer}", len(biases)) if network.frequency else self.output
                _activate(_lines(hidden), self.output, hidden, frequency=network.frequency_at(layer))
                self._sums.append(self.output)
                self._inputs.append(hidden)

    def pull_back(self, d_output: Tensor, d_parameters: Tensor, wanted: int) -> Tensor:
        """Add to `d_parameters`, and give the gradient of the first `wanted` inputs."""
        d_sums = d_output
        for layer, d_layer in reversed(list(enumerate(self._network.layers(d_parameters)))):
            self._products.add_gradients(d_sums, self._inputs[layer], *d_layer, self._batch.workspace)
            weights = self._layers[layer][0].T[: None if layer else wanted]
            d_inputs = self._batch.sheet(f"d_hidden_{layer % 2}", len(weights))
            self._products.transform(weights, None, d_sums, d_inputs)
            if layer:
                frequency = self._network.frequency_at(layer - 1)
                _activate_adjoint(_lines(d_inputs), self._sums[layer - 1], d_inputs, frequency=frequency)
            d_sums = d_inputs
        return d_sums


def _lines(sheet: Tensor) -> int:
    return sheet.shape[0] * sheet.shape[1]


def _places(line: Value) -> list[Value]:
    return [(line * VECTORS + vector) * lane_count() for vector in range(VECTORS)]


def _activation(x: Value, frequency: float) -> Value:
    return cos_sin(x * frequency)[1] if frequency else maximum(x, 0.0)


@Program
def _activate(line: Value, sums: Buffer, hidden: Buffer, *, frequency: float) -> None:
    for at, x in [(at, sums.load(at)) for at in _places(line)]:
        hidden.store(at, _activation(x, frequency))


@Program
def _activate_adjoint(line: Value, sums: Buffer, d_hidden: Buffer, *, frequency: float) -> None:
    for at, x, pull in [(at, sums.load(at), d_hidden.load(at)) for at in _places(line)]:
        d_hidden.store(at, gradients([(_activation(x, frequency), pull)], [x])[0])
