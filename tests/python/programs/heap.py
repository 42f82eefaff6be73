"""An allocator to inject on the host device, which records its calls."""

import ctypes


class Heap:
    device = "host"

    def __init__(self):
        self.blocks, self.calls = {}, []

    def allocate(self, nbytes, align):
        self.calls.append(("allocate", nbytes, align))
        block = ctypes.create_string_buffer(nbytes + align)
        address = -(-ctypes.addressof(block) // align) * align
        self.blocks[address] = block
        return address

    def deallocate(self, address, nbytes, align):
        self.calls.append(("deallocate", address, nbytes, align))
        del self.blocks[address]
