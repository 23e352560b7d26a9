#include "eventing/webhooks/letters.h"

#include "eventing/webhooks/filter.h"

namespace busway::eventing {
namespace {

constexpr PageSize letters_at_once{500, mebibyte};

std::vector<std::uint64_t> positions_of(const std::vector<Letter>& letters) {
  std::vector<std::uint64_t> positions(letters.size());
  std::ranges::transform(letters, positions.begin(), &Letter::position);
  return positions;
}

std::uint64_t count_of(Journal& journal, const LetterChoice& choice) {
  return std::min(choice.limit, journal.store().count_letters()[choice.subscription].at(
                                    static_cast<std::size_t>(choice.shelf)));
}

// A binary search, since the store reads only forwards. Returns 0 for an empty shelf.
std::uint64_t last_position(Journal& journal, const LetterChoice& choice) {
  std::uint64_t last = 0;
  for (std::uint64_t step = std::uint64_t{1} << 40U; step > 0; step /= 2) {
    const std::vector<Letter> next =
        journal.store().letters({choice.subscription, choice.shelf, last + step - 1}, {.items = 1});
    if (!next.empty()) last = next[0].position;
  }
  return last;
}

// Only so many as were there at first, since a redriven letter can be back before the end.
template <class Function>
std::uint64_t for_each_page(Journal& journal, const LetterChoice& choice, Function visit) {
  const std::uint64_t at_first = count_of(journal, choice);
  std::uint64_t count = 0;
  for (LetterQuery query{choice.subscription, choice.shelf}; count < at_first;) {
    std::vector<Letter> page = journal.store().letters(
        query, {std::min(letters_at_once.items, at_first - count), letters_at_once.bytes});
    std::erase_if(page, [&](const Letter& letter) { return letter.position > choice.through; });
    if (page.empty()) break;
    visit(page);
    count += page.size();
    query.after = page.back().position;
  }
  journal.refresh();
  return count;
}

std::vector<Letter> letters_of(Journal& journal, const DeliveryId& id,
                               std::span<const Shelf> shelves) {
  std::vector<Letter> found;
  for (const Shelf shelf : shelves) {
    for (LetterQuery query{id.subscription, shelf, 0, id.seq};;) {
      std::vector<Letter> page = journal.store().letters(query, letters_at_once);
      if (page.empty()) break;
      query.after = page.back().position;
      for (Letter& letter : page) {
        if (decode<stored::Letter>(letter.data).delivery().replay() == id.replay)
          found.push_back(std::move(letter));
      }
    }
  }
  return found;
}

Letter afresh(const Entry& entry, std::uint32_t replay) {
  stored::Delivery delivery;
  delivery.set_replay(replay);
  delivery.set_next_attempt(now_millis());
  return make_letter(Shelf::queued, std::move(delivery), entry);
}

Letter afresh(const Letter& letter) {
  auto before = decode<stored::Letter>(letter.data);
  return afresh(Entry(letter.seq, std::move(*before.mutable_entry())), before.delivery().replay());
}

void announce_requeue(Core& core, const Tenant& tenant, const std::string& subscription) {
  change_subscription(core, tenant, subscription,
                      [](Hook& hook) { hook.set_requeues(hook.requeues() + 1); });
}

// A delivery without a letter has succeeded, if the subscription has come past it.
EntryPtr delivered_entry(Core& core, const Tenant& tenant, const Hook& hook, const DeliveryId& id) {
  const std::shared_ptr<Journal> journal = core.journal(tenant);
  journal->refresh();
  const Journal::Page page = journal->read(id.seq, {.items = 1});
  if (page.from != id.seq)
    fail(ErrorCode::not_found, "Seq {} is no longer kept; the log begins at {}", id.seq, page.from);
  const bool was_owed =
      id.replay == 0 ? id.seq >= hook.first_seq() : id.replay <= hook.last_replay();
  if (page.entries.empty() || !was_owed ||
      !takes(tenant, hook, id.replay == 0 ? filter_at(hook, id.seq) : present_filter(hook),
             {page.entries[0]->event().type(), page.entries[0]->event().source()})) {
    fail(ErrorCode::not_found, "there is no delivery {}", id.to_string());
  }
  return page.entries[0];
}

}  // namespace

void describe_event(stored::Delivery& delivery, const Entry& entry) {
  delivery.set_seq(entry.seq);
  delivery.set_event_id(std::string(entry.event().id()));
  delivery.set_event_type(std::string(entry.event().type()));
}

Letter make_letter(Shelf shelf, stored::Delivery delivery, const Entry& entry) {
  describe_event(delivery, entry);
  stored::Letter letter;
  *letter.mutable_delivery() = std::move(delivery);
  letter.set_entry(std::string(entry.bytes()));
  return {shelf, entry.seq, encode(std::move(letter))};
}

void change_subscription(Core& core, const Tenant& tenant, const std::string& id,
                         const std::function<void(Hook&)>& change) {
  core.directory.rewrite(tenant.key_of("subscription", id), [&](const std::string& present) {
    if (present.empty()) fail(ErrorCode::not_found, "there is no subscription {}", id);
    auto hook = decode<Hook>(present);
    change(hook);
    return encode(std::move(hook));
  });
}

LetterChoice pin_to_present(Core& core, const Tenant& tenant, LetterChoice choice) {
  const std::shared_ptr<Journal> journal = core.journal(tenant);
  // In this order, a letter that arrives in between may be counted, but is never chosen uncounted.
  choice.through = last_position(*journal, choice);
  choice.limit = count_of(*journal, choice);
  return choice;
}

std::uint64_t redrive(Core& core, const Tenant& tenant, const LetterChoice& choice) {
  const std::shared_ptr<Journal> journal = core.journal(tenant);
  const std::uint64_t count = for_each_page(*journal, choice, [&](const std::vector<Letter>& page) {
    std::vector<Letter> queued(page.size());
    std::ranges::transform(page, queued.begin(),
                           [](const Letter& letter) { return afresh(letter); });
    journal->refile(choice.subscription, queued, positions_of(page));
  });
  if (count > 0) announce_requeue(core, tenant, choice.subscription);
  return count;
}

stored::Delivery redeliver(Core& core, const Tenant& tenant, const Hook& hook,
                           const DeliveryId& id) {
  const std::shared_ptr<Journal> journal = core.journal(tenant);
  const std::vector<Letter> before = letters_of(*journal, id, all_shelves);
  const Letter queued = before.empty() ? afresh(*delivered_entry(core, tenant, hook, id), id.replay)
                                       : afresh(before[0]);
  journal->refile(id.subscription, {&queued, 1}, positions_of(before));
  announce_requeue(core, tenant, id.subscription);
  return decode<stored::Letter>(queued.data).delivery();
}

std::uint64_t purge(Core& core, const Tenant& tenant, const LetterChoice& choice) {
  const std::shared_ptr<Journal> journal = core.journal(tenant);
  return for_each_page(*journal, choice, [&](const std::vector<Letter>& page) {
    journal->refile(choice.subscription, {}, positions_of(page));
  });
}

std::uint64_t purge_one(Core& core, const Tenant& tenant, const DeliveryId& id) {
  const std::shared_ptr<Journal> journal = core.journal(tenant);
  const std::vector<Letter> letters =
      letters_of(*journal, id, std::array{Shelf::dead, Shelf::denied});
  journal->refile(id.subscription, {}, positions_of(letters));
  return letters.size();
}

void erase_remains(Core& core, const Tenant& tenant, const std::string& subscription) {
  for (const Shelf shelf : all_shelves) purge(core, tenant, {subscription, shelf});
  Records& progress = core.store->progress();
  if (const Record record = progress.get(tenant.key_of_job(subscription)); record.revision != 0)
    progress.forget(record);
}

}  // namespace busway::eventing
