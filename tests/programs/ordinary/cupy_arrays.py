"""Computes in CuPy alone: on the default stream, on another, and in a graph."""

import cupy
import numpy
from results import MIB, print_digest

values = numpy.arange(MIB, dtype=numpy.int64)
source = cupy.asarray(values)
results = [(source + source).get()]
with cupy.cuda.Stream(non_blocking=True) as stream:
    total = source
    for _ in range(100):
        total = total + source
    results.append(total.get())

    stream.begin_capture()
    captured = (source + source) + source
    graph = stream.end_capture()
    graph.launch()
    results.append(captured.get())

for result, factor in zip(results, (2, 101, 3), strict=True):
    assert (result == values * factor).all(), factor
assert {cupy.empty(size).data.ptr % 512 for size in (1, 33, 1000)} == {0}
print_digest(*results)
