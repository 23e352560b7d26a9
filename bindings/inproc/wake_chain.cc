#include "bindings/inproc/wake_chain.h"

#include "bindings/inproc/member.h"

namespace busway::inproc {

WakeChain::Chosen WakeChain::take_due() {
  Chosen chosen;
  for (std::size_t count = 0; has_due(); sleepers_.pop_front()) {
    if (!sleepers_.front()->choose_to_wake()) continue;
    chosen.at(count++) = std::move(sleepers_.front());
    ++waking_;
  }
  return chosen;
}

}  // namespace busway::inproc
