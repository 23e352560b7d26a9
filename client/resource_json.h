#pragma once

#include <boost/json/value.hpp>

#include <string>
#include <string_view>
#include <vector>

#include <busway/receipt.h>

#include "client/resources.h"

// Converts the structs of resources.h to and from the API's JSON.
namespace busway::client {

/// Each returns a request's body, which is empty if no field is set.
std::string body_of(const KeyRequest& request);
std::string body_of(const SchemaRequest& request);
std::string body_of(const SubscriptionRequest& request);
std::string body_of(const SecretRotation& request);
std::string body_of(const DeadLetterFilter& filter, bool dry_run);

/// Each throws a std::exception if the JSON does not have the expected shape.
void decode(const boost::json::value& from, Tenant& to);
void decode(const boost::json::value& from, Key& to);
void decode(const boost::json::value& from, Schema& to);
void decode(const boost::json::value& from, Subscription& to);
void decode(const boost::json::value& from, SubscriptionSecret& to);
void decode(const boost::json::value& from, TestResult& to);
void decode(const boost::json::value& from, ReplayRange& to);
void decode(const boost::json::value& from, Delivery& to);
void decode(const boost::json::value& from, SkippedRange& to);
void decode(const boost::json::value& from, DryRun& to);
void decode(const boost::json::value& from, ServiceStatus& to);
void decode(const boost::json::value& from, std::vector<Receipt>& to);
inline void decode(const boost::json::value& /*from*/, Resource& /*to*/) {}

}  // namespace busway::client
