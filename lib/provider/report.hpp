// Writes where a provider's memory is as JSON. docs/reports.md has the format, whose keys must
// stay.
#pragma once

#include "provider/provider.hpp"
#include "text/json.hpp"

namespace gov {

class Provider::Report : Immovable {
public:
  struct Refusal {
    const Request &request;
    const Claim &claim;
    const Shortage &shortage;
    const gov_error &error;
    const gov_shortfall &figures;
  };

  // `refusal` may be null.
  static std::string write(Provider &provider, const Refusal *refusal);

private:
  explicit Report(Provider &provider) : provider_(provider) {}

  void write_refusal(const Refusal &refusal);
  void write_bytes(const gov_stats &stats);
  void write_counts(const gov_stats &stats);
  void write_tags();
  void write_streams();
  void write_budgets();
  void write_map();
  void write_tag(gov_tag tag);

  Provider &provider_;
  Json json_;
};

} // namespace gov
