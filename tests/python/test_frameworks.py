"""PyTorch and CuPy themselves, on a GPU."""

import gc
import importlib.util
import json
import os
import socket
import subprocess
import sys
import warnings
from pathlib import Path

import driver
import pytest

import gov

MIB, GIB = 1 << 20, 1 << 30
PROGRAMS = Path(__file__).with_name("programs")
BUSY_CYCLES = 200_000_000  # about a tenth of a second


def require(*modules):
    for name in modules:
        if not importlib.util.find_spec(name):
            pytest.skip(f"*** NOT RUN: this needs {name}")


@pytest.fixture(scope="session")
def torch(device):
    require("torch")
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("error")  # these tests are of the whole back end, not the fallback
        gov.torch.install()
    return torch


@pytest.fixture(scope="session")
def cupy(device):
    require("cupy")
    import cupy

    gov.cupy.install()
    return cupy


@pytest.fixture(autouse=True)
def pool(torch):
    provider = gov.Provider.get_global()
    provider.set_limit(2 * GIB)
    gc.collect()
    torch.cuda.empty_cache()
    yield provider
    print(provider.stats())
    torch.cuda.synchronize()


def run(*command, **environment):
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=100
    )
    if done.returncode != 0:
        pytest.fail(f"{command} gave {done.returncode}\n{done.stdout}\n{done.stderr}", False)
    return done.stdout


def test_tensors_are_govs_and_empty_cache_trims(torch, pool):
    before = pool.stats().committed_bytes, pool.tag_stats("torch").live_bytes
    tensor = torch.ones(256 * MIB, dtype=torch.uint8, device="cuda")
    assert pool.tag_stats("torch").live_bytes == before[1] + 256 * MIB
    assert tensor[-1].item() == 1
    assert torch.empty(0, device="cuda").sum().item() == 0
    del tensor
    torch.cuda.empty_cache()
    assert pool.stats().committed_bytes <= before[0]


def test_pytorchs_statistics_agree_with_govs(torch, pool):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated(), pool.tag_stats("torch").live_bytes
    tensor = torch.empty(64 * MIB, dtype=torch.uint8, device="cuda")
    assert torch.cuda.memory_allocated() - before[0] == tensor.nbytes
    assert pool.tag_stats("torch").live_bytes - before[1] == tensor.nbytes
    assert tensor.nbytes <= torch.cuda.memory_reserved() <= pool.stats().committed_bytes
    del tensor
    assert torch.cuda.memory_allocated() == before[0]
    assert torch.cuda.max_memory_allocated() == before[0] + 64 * MIB


def test_out_of_memory_is_an_exception_and_the_program_goes_on(torch):
    with pytest.raises(torch.OutOfMemoryError, match=r"CUDA out of memory.*OVER_BUDGET.*global"):
        torch.empty(3 * GIB, dtype=torch.uint8, device="cuda")
    # The gradient is allocated on autograd's own thread.
    weights = torch.ones(300 * MIB, device="cuda", requires_grad=True)
    with pytest.raises(torch.OutOfMemoryError, match="CUDA out of memory"):
        weights[:1].sum().backward()
    del weights
    assert torch.ones(8, device="cuda").sum().item() == 8


@pytest.mark.parametrize("priority", [0, -1])
def test_pytorchs_own_streams_free_at_once(torch, pool, priority):
    before = pool.stats().live_bytes
    with torch.cuda.stream(torch.cuda.Stream(priority=priority)):
        torch.ones(MIB, device="cuda")
    assert pool.stats().live_bytes == before


@pytest.mark.parametrize("until", ["its next use", "a shortage", "empty_cache"])
def test_a_free_on_an_external_stream_is_pending_not_live(torch, pool, until):
    torch.cuda.synchronize()  # makes the context current
    stream, size, before = torch.cuda.ExternalStream(driver.new_stream()), 1400 * MIB, pool.stats()
    with torch.cuda.stream(stream):
        torch.ones(size, dtype=torch.uint8, device="cuda")
    assert pool.stats().live_bytes == before.live_bytes
    assert pool.stats().pending_bytes >= size

    if until == "empty_cache":
        torch.cuda.empty_cache()
        assert pool.stats().committed_bytes <= before.committed_bytes
    else:  # the limit has no room for a second
        with torch.cuda.stream(stream if until == "its next use" else torch.cuda.Stream()):
            tensor = torch.zeros(size, dtype=torch.uint8, device="cuda")
            assert tensor.max().item() == 0
    assert pool.stats().pending_bytes < size


@pytest.mark.parametrize("external", [False, True])
def test_record_stream_keeps_memory_from_reuse(torch, external):
    source, copy = torch.ones(MIB, device="cuda"), torch.zeros(MIB, device="cuda")
    side = torch.cuda.ExternalStream(driver.new_stream()) if external else torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(BUSY_CYCLES)
        copy.copy_(source)
    source.record_stream(side)
    del source
    later = [torch.full((MIB,), 2.0, device="cuda") for _ in range(8)]
    torch.cuda.synchronize()
    assert (copy.max().item(), later[0].max().item()) == (1, 2)


def test_a_tensor_outlives_its_external_stream(torch, pool):
    torch.cuda.synchronize()  # makes the context current
    handle = driver.new_stream()
    with torch.cuda.stream(torch.cuda.ExternalStream(handle)):
        tensor = torch.ones(1400 * MIB, dtype=torch.uint8, device="cuda")
    driver.cu("cuStreamDestroy", handle)
    del tensor
    assert torch.zeros(1400 * MIB, dtype=torch.uint8, device="cuda").max().item() == 0


def test_a_graph_of_a_training_step_replays_as_it_runs_eagerly(torch, pool):
    def make():
        torch.manual_seed(0)
        layers = torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512)
        model = torch.nn.Sequential(*layers).cuda()
        return model, torch.optim.SGD(model.parameters(), lr=0.1)

    def step(model, optimizer):
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    batch, eager, captured = torch.randn(1024, 512, device="cuda"), make(), make()
    expected = [step(*eager).item() for _ in range(4)]
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        losses = [step(*captured).item()]
    with torch.cuda.graph(graph):
        loss = step(*captured)
    assert pool.stats().graph_bytes > 0
    for _ in range(3):
        torch.cuda.empty_cache()
        bystanders = [torch.full((MIB,), 3.0, device="cuda") for _ in range(32)]
        graph.replay()
        losses.append(loss.item())
        assert all(each.eq(3).all().item() for each in bystanders)
    assert losses == pytest.approx(expected, rel=1e-4)

    del graph, loss, captured
    torch.cuda.synchronize()
    assert driver.graphs_end(pool)


def test_empty_cache_ends_pending_frees_after_a_failed_capture():
    # In a process of its own, since the failure leaves PyTorch's random generator unusable.
    assert run(sys.executable, PROGRAMS / "failed_capture.py") == "0\n"


def test_pytorch_cupy_and_gov_see_one_buffer(torch, cupy, pool):
    buffer = pool.allocate(24, gov.Stream(pool), tag="shared")
    tensor = torch.from_dlpack(buffer.view("int32", (2, 3)))
    array = cupy.from_dlpack(buffer)
    tensor.fill_(0x01010101)
    torch.cuda.synchronize()
    assert array.get().tobytes() == buffer.read() == b"\1" * 24
    del buffer, tensor
    assert pool.tag_stats("shared").live_buffers == 1
    del array
    assert pool.tag_stats("shared").live_buffers == 0


def test_pytorch_and_cupy_take_an_empty_buffer(torch, cupy, pool):
    view = pool.allocate(0).view("float32", (0, 3))
    assert torch.from_dlpack(view).shape == cupy.from_dlpack(view).shape == (0, 3)


def test_cupy_allocates_on_its_current_stream_which_may_be_dropped_first(cupy, pool):
    before = pool.tag_stats("cupy").live_bytes
    with cupy.cuda.Stream(non_blocking=True) as stream:
        array = cupy.arange(MIB, dtype=cupy.int32)
        assert array.get()[-1] == MIB - 1
    streams = pool.report()["streams"]
    assert stream.ptr in [int(each["stream"], 16) for each in streams if each["stream"]], streams
    del stream
    assert cupy.empty(0).size == 0
    assert cupy.zeros(4).get().tolist() == [0] * 4
    del array
    assert pool.tag_stats("cupy").live_bytes == before


class Borrowed:
    """Another library's stream object, which does not keep its handle alive."""

    def __init__(self, handle):
        self.handle = handle

    def __cuda_stream__(self):
        return 0, self.handle


@pytest.mark.filterwarnings("ignore:.*ExternalStream:DeprecationWarning")
@pytest.mark.parametrize("dropped_first", [True, False])
@pytest.mark.parametrize("maker", ["from_external", "ExternalStream", "through PyTorch"])
def test_cupy_touches_no_foreign_handle_after_its_end(torch, cupy, pool, maker, dropped_first):
    before, size = pool.tag_stats("cupy").live_bytes, 1400 * MIB
    handle = cupy.cuda.runtime.streamCreateWithFlags(cupy.cuda.runtime.streamNonBlocking)
    if maker == "ExternalStream":
        stream = cupy.cuda.ExternalStream(handle)
    else:
        lender = Borrowed if maker == "from_external" else torch.cuda.ExternalStream
        stream = cupy.cuda.Stream.from_external(lender(handle))
    with stream:
        arrays = [cupy.ones(size, dtype=cupy.uint8)]
    del stream
    if dropped_first:
        arrays.clear()
    cupy.cuda.runtime.streamDestroy(handle)
    arrays.clear()
    assert cupy.zeros(size, dtype=cupy.uint8).max().item() == 0
    assert pool.tag_stats("cupy").live_bytes == before


@pytest.mark.parametrize("lender", ["CuPy", "PyTorch", "the driver"])
def test_cupy_frees_at_once_on_any_stream(torch, cupy, pool, lender):
    before, kind = pool.tag_stats("cupy").live_bytes, cupy.cuda.Stream
    torch.cuda.synchronize()  # makes the context current
    lent = torch.cuda.Stream() if lender == "PyTorch" else Borrowed(driver.new_stream())
    with kind() if lender == "CuPy" else kind.from_external(lent):
        assert cupy.ones(MIB).sum().item() == MIB
    assert pool.tag_stats("cupy").live_bytes == before


def test_small_arrays_of_both_frameworks_can_back_a_linear_texture(torch, cupy):
    runtime, texture = cupy.cuda.runtime, cupy.cuda.texture
    tensors = [torch.zeros(16, device="cuda") for _ in range(4)]
    arrays = [cupy.zeros(16, cupy.float32) for _ in range(4)] + list(map(cupy.asarray, tensors))
    assert {array.data.ptr % 512 for array in arrays} == {0}
    channel = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
    reading = texture.TextureDescriptor(readMode=runtime.cudaReadModeElementType)
    for array in arrays:
        resource = texture.ResourceDescriptor(
            runtime.cudaResourceTypeLinear, arr=array, chDesc=channel, sizeInBytes=array.nbytes
        )
        assert texture.TextureObject(resource, reading).ptr


def test_cupy_raises_its_own_error_with_govs_message(cupy, clone):
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="global") as caught:
        cupy.empty(3 * GIB, dtype=cupy.uint8)
    twin = clone(caught.value)
    assert (type(twin), str(twin)) == (type(caught.value), str(caught.value))
    assert cupy.zeros(1).get().tolist() == [0]


def test_both_take_70_percent_of_a_limit_and_the_trace_replays_and_renders(command, tmp_path):
    require("cupy", "transformers")
    folder = Path(os.environ.get("GOV_TEST_KEEP") or tmp_path)
    folder.mkdir(parents=True, exist_ok=True)
    trace, page = folder / "frameworks.csv", folder / "frameworks.html"
    trace.unlink(missing_ok=True)
    settings = f'limit=16GiB, trace="{trace}", oom_report="{folder / "frameworks-oom.json"}"'
    workers = Path(__file__).parents[1] / "bench" / "workers"
    path = f"{workers}:{os.environ['PYTHONPATH']}"
    run(sys.executable, PROGRAMS / "hand_over.py", GOV_CONFIG=settings, PYTHONPATH=path)
    assert {"torch", "cupy"} <= {
        row.rpartition(",")[2].strip('"') for row in trace.read_text().splitlines()
    }
    print(run(command, "replay", trace, "--device", "host"))
    run(command, "report", trace, "-o", page)
    assert "cupy" in page.read_text()


def test_each_rank_of_torchrun_has_a_provider_and_collectives_work_on_it(torch, tmp_path):
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    run(
        sys.executable,
        *launcher,
        f"--master-port={free_port()}",
        PROGRAMS / "rank.py",
        tmp_path,
        GOV_CONFIG=f'limit=1GiB, trace="{tmp_path}/%p.csv"',
        GLOO_SOCKET_IFNAME="lo",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_DEBUG="WARN",
    )
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    print(ranks)
    assert [each["live_mib"] for each in ranks] == [4, 8]
    assert len(list(tmp_path.glob("*.csv"))) == 2


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
