#pragma once

// Every source of the project is compiled with this header included first. It moves all of Boost
// into an inline namespace, which changes its symbol names. A program can therefore link Busway
// together with any other version of Boost.
inline namespace busway_private {
namespace boost {}
}  // namespace busway_private
