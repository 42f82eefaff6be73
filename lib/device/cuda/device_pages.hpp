// DevicePages makes pages of a GPU's own memory. Any thread may call it, and a call can wait for
// another thread's trial page.
//
// A network card can register a page only if it was made with the RDMA flag. Some drivers, as on
// WSL2, offer that flag and then fail to make, map or open such a page. So the flag is used only
// after a trial page has worked with it.
#pragma once

#include "device/cuda/pages.hpp"

namespace gov::cuda {

class DevicePages final : public Pages {
public:
  DevicePages(const Context &context, const gov_device_info &device);

  uint64_t free_bytes() override;

private:
  // What trials have shown of the flag, for one kind of page.
  struct RdmaRecord {
    bool works = false;
    uint64_t pages_without = 0; // not 0 once the flag has been found at fault
  };
  enum class Choice : uint8_t { with_flag, without_flag, no_room };

  std::optional<PageHandle> make(uint64_t size, CUmemAllocationHandleType sharing) override;
  std::optional<PageHandle> make_as(uint64_t size, CUmemAllocationHandleType sharing, bool rdma);
  Choice choose(CUmemAllocationHandleType sharing);

  const bool offers_rdma_;
  Mutex choosing_{Rank::device}; // guards both records, and is held during a trial
  RdmaRecord private_pages_;
  RdmaRecord exportable_pages_;
};

} // namespace gov::cuda
