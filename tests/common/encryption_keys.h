#pragma once

#include <string>

namespace busway::test {

inline const std::string first_key = "Zmlyc3Qta2V5LW9mLWEtdGVzdC13aXRoLTMyLWJ5dGU=";
inline const std::string second_key = "c2Vjb25kLWtleS1vZi1hLXRlc3QtaW4tMzItYnl0ZXM=";

}  // namespace busway::test
