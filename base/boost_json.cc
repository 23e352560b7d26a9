// Boost.JSON is compiled into Busway, so that an installed Busway needs no Boost library.
#include <boost/json/src.hpp>
