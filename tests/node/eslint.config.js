// Its paths are from the root of the repository, where `npm run lint` runs it.
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["tests/node/*.js", "examples/*.mjs"], languageOptions: { globals: globals.node } },
  {
    files: ["service/console/*.js", "tests/node/console*.js"],
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "max-lines-per-function": ["error", 69], "prefer-const": "error" },
  },
];
