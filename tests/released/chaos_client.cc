#include <iostream>
#include <string>
#include <vector>

// This is the released commit's header.
#include "tests/chaos/clients.h"

// Takes ROLE ADDRESS NUMBER RATE, as busway-chaos does. It ignores any further argument.
int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.at(0) == "publisher") {
      busway::chaos::run_publisher(words.at(1), std::stoull(words.at(2)), std::stoi(words.at(3)));
    } else {
      busway::chaos::run_subscriber(words.at(1), words.at(0));
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
