# shellcheck shell=bash disable=SC2154
# fuzz [SECONDS] [TARGET]. Each corpus, and any input that fails, stays in build-fuzz/corpus.
fuzz() {
  need "${build_packages[@]}" "${fuzz_packages[@]}"
  build_in build-fuzz -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Fuzz \
    -DBUSWAY_FUZZ=ON -DBUSWAY_PROGRAM=OFF -DBUSWAY_INSTALL=OFF -- busway_fuzz
  local program=build-fuzz/bin/busway-fuzz target corpus
  for target in ${2:-$("$program")}; do
    corpus=build-fuzz/corpus/$target
    mkdir -p "$corpus"
    echo "Fuzzing $target"
    "$program" "--$target" -max_total_time="${1:-300}" -max_len=2048 -timeout=10 -verbosity=0 \
      -print_funcs=0 -print_final_stats=1 -artifact_prefix="$corpus-" "$corpus"
  done
}
