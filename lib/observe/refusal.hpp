// A refused claim leaves two things: a message for its caller, and a snapshot that is kept so that
// the refusal can be explained later. The log of that snapshot is thread-safe.
#pragma once

#include "observe/snapshot.hpp"

namespace gov {

// The message for a refused claim, with the numbers and the way out. `advice` is Claim::advice().
Error explain(const Refusal &refusal, std::string advice, const gov_stats &stats, gov_device device,
              uint64_t device_bytes);

class RefusalLog : Immovable {
public:
  // Keeps a snapshot in place of the last one, and writes its report to the file if there is one.
  void keep(Snapshot snapshot);
  std::optional<Snapshot> latest();

  // The file is empty for none.
  std::string file();
  void set_file(std::string path) noexcept;

private:
  Mutex mutex_{Rank::refusals};
  std::string file_;
  std::optional<Snapshot> latest_;
};

} // namespace gov
