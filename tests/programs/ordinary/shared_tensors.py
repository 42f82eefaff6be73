"""Sends CUDA tensors to a spawned process and back: large, small, views, and written in place."""

import torch
import torch.multiprocessing as multiprocessing
from results import MIB, print_digest

SMALL = 200
WAIT_SECONDS = 60


def child(inbox: multiprocessing.Queue, outbox: multiprocessing.Queue) -> None:
    large, view, small, dropped = inbox.get(timeout=WAIT_SECONDS)
    assert torch.equal(large.flatten(), torch.arange(8 * MIB, device="cuda"))
    assert [each[0].item() for each in small] == list(range(0, SMALL, 2))
    view.fill_(-1)
    assert large[3, 5].item() == -1, "a view and its base no longer share memory"
    for each in small:
        each.add_(1000)
    torch.cuda.synchronize()
    outbox.put("written")

    assert inbox.get(timeout=WAIT_SECONDS) == "dropped"
    assert dropped.eq(7).all(), "the sender reused memory that is still shared"
    del large, view, small, dropped, each

    made = torch.arange(4 * MIB, device="cuda") * 3
    outbox.put((made, made[5::7], torch.full((3,), 9, device="cuda")))
    assert inbox.get(timeout=WAIT_SECONDS) == "written"
    assert made[5].item() == 0


def main() -> None:
    context = multiprocessing.get_context("spawn")
    outbox, inbox = context.Queue(), context.Queue()
    process = context.Process(target=child, args=(outbox, inbox), daemon=True)
    process.start()

    large = torch.arange(8 * MIB, device="cuda").view(1024, -1)
    small = [torch.full((number + 1,), number, device="cuda") for number in range(SMALL)]
    dropped = torch.full((4 * MIB,), 7, device="cuda")
    expected = large.clone()
    expected[3:9, 5::2] = -1
    outbox.put((large, large[3:9, 5::2], small[::2], dropped))
    assert inbox.get(timeout=WAIT_SECONDS) == "written"
    assert torch.equal(large, expected)
    for number, each in enumerate(small):
        assert each.eq(number if number % 2 else number + 1000).all(), number

    del dropped
    torch.cuda.empty_cache()
    others = [torch.zeros(4 * MIB, dtype=torch.int64, device="cuda") for _ in range(4)]
    torch.cuda.synchronize()
    outbox.put("dropped")

    made, view, tiny = inbox.get(timeout=WAIT_SECONDS)
    assert torch.equal(made, torch.arange(4 * MIB, device="cuda") * 3)
    assert torch.equal(view, made[5::7])
    received = view[:100].cpu(), tiny.cpu()
    view.zero_()
    torch.cuda.synchronize()
    del made, view, tiny
    outbox.put("written")
    process.join(WAIT_SECONDS)
    assert process.exitcode == 0, process.exitcode

    torch.cuda.ipc_collect()
    assert not any(each.any() for each in others)
    print_digest(large[:10], torch.cat(small), *received)


if __name__ == "__main__":
    main()
