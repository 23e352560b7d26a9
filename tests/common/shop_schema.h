#pragma once

#include <google/protobuf/descriptor.pb.h>

#include <string>

#include "tests/common/shop.pb.h"

namespace busway::test {

/// What protoc --descriptor_set_out writes for shop.proto.
inline std::string shop_descriptor_set() {
  google::protobuf::FileDescriptorSet set;
  shop::Order::descriptor()->file()->CopyTo(set.add_file());
  return set.SerializeAsString();
}

inline shop::Order tea_order() {
  shop::Order order;
  order.set_number(17);
  order.set_item("tea");
  return order;
}
inline constexpr std::string_view tea_order_json = R"({"number":"17","item":"tea"})";

}  // namespace busway::test
