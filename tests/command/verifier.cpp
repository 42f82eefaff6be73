// Each fault that --verify is there to find, planted.
#include "replay/verifier.hpp"
#include "device.hpp"
#include "replay/pass.hpp"
#include "support.hpp"

#include <functional>
#include <utility>

#include "check.hpp"

namespace {

using namespace gov::cli;
using namespace gov::test;

// A pass over two blocks that are live together: 4,096 bytes from line 2, and 256 from line 3.
class Rig {
public:
  using Fault =
      std::function<void(gov_stream *, const gov_buffer &first, const gov_buffer &second)>;

  // `fault` runs once both are stamped.
  Verdict verify(Fault fault = {}) {
    fault_ = std::move(fault);
    run_pass(trace_, allocator_, *this);
    return verifier_.verdict();
  }

  void allocated(std::size_t step, const gov_buffer &buffer) {
    verifier_.allocated(step, buffer);
    if (step == 0)
      first_ = buffer;
    else if (fault_)
      fault_(allocator_.stream(0), first_, buffer);
  }

  void freeing(std::size_t step, const gov_buffer &buffer) { verifier_.freeing(step, buffer); }

  gov_provider *provider() const { return allocator_.provider(); }

private:
  Trace trace_ = read_trace(TempFile(log_of("allocate,0xa,4096,0\nallocate,0xb,256,0\n")).path());
  ProviderAllocator allocator_{parse_device(test_device()), 0, 1};
  Verifier verifier_{trace_, allocator_};
  Fault fault_;
  gov_buffer first_{};
};

Verdict verify_with_byte_zeroed(std::uint64_t offset) {
  return Rig().verify([&](gov_stream *stream, const gov_buffer &first, const gov_buffer &) {
    call(gov_stream_fill, stream, &first, offset, std::uint8_t{0}, std::uint64_t{1});
  });
}

// An injected allocator puts the second block this far from the start of the first.
Verdict verify_with_second_block_at(std::uint64_t offset) {
  struct Placer {
    gov_buffer backing;
    std::uint64_t second_offset;
  };
  ProviderAllocator source(parse_device(test_device()), 0, 1);
  Placer placer{{}, offset};
  assert_true(source.allocate(placer.backing, 8192, 0));
  source.synchronize();

  auto vtable = sized<gov_allocator_vtable>();
  vtable.allocate = [](void *self, size_t bytes, size_t, gov_address *out, gov_error *) {
    const auto &from = *static_cast<const Placer *>(self);
    *out = from.backing.address + (bytes == 256 ? from.second_offset : 0);
    return gov_status{GOV_OK};
  };
  vtable.deallocate = [](void *, gov_address, size_t, size_t, gov_error *) {
    return gov_status{GOV_OK};
  };
  vtable.device = [](void *self, gov_device *out) {
    *out = static_cast<const Placer *>(self)->backing.device;
  };
  Rig rig;
  call(gov_provider_set_allocator, rig.provider(), &vtable, &placer);
  Verdict verdict = rig.verify();
  source.deallocate(placer.backing, 8192, 0);
  return verdict;
}

void sound_blocks_pass(void **) {
  const Verdict verdict = Rig().verify();
  assert_int_equal(verdict.checked_blocks, 2);
  assert_int_equal(verdict.damaged_blocks, 0);
  assert_int_equal(verify_with_second_block_at(4096).damaged_blocks, 0);
}

void one_lost_byte_at_either_end_is_found(void **) {
  assert_contains(verify_with_byte_zeroed(0).first_damage,
                  ":2: the block of 4096 bytes lost the stamp at its start");
  assert_contains(verify_with_byte_zeroed(4095).first_damage, "lost the stamp at its end");
}

void another_blocks_contents_are_found(void **) {
  const Verdict verdict =
      Rig().verify([](gov_stream *stream, const gov_buffer &first, const gov_buffer &second) {
        call(gov_stream_copy, stream, &second, std::uint64_t{0}, &first, std::uint64_t{0},
             std::uint64_t{8});
      });
  assert_int_equal(verdict.damaged_blocks, 1);
  assert_contains(verdict.first_damage, ":3: the block of 256 bytes lost the stamp at its start");
}

void an_overlap_that_touches_no_stamp_is_found(void **) {
  const Verdict verdict = verify_with_second_block_at(1024);
  assert_int_equal(verdict.damaged_blocks, 1);
  assert_contains(verdict.first_damage,
                  ":3: the block of 256 bytes overlaps the live block from line 2");
}

void an_overlap_at_an_end_damages_both_blocks(void **) {
  assert_int_equal(verify_with_second_block_at(3840).damaged_blocks, 2);
}

} // namespace

int run_verifier_tests() {
  const CMUnitTest verifier[] = {
      cmocka_unit_test(sound_blocks_pass),
      cmocka_unit_test(one_lost_byte_at_either_end_is_found),
      cmocka_unit_test(another_blocks_contents_are_found),
      cmocka_unit_test(an_overlap_that_touches_no_stamp_is_found),
      cmocka_unit_test(an_overlap_at_an_end_damages_both_blocks),
  };
  return cmocka_run_group_tests(verifier, nullptr, nullptr);
}
