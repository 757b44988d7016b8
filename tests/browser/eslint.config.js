// `make lint` runs ESLint from the project's root, so paths here start there.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["user/**"], rules: { "max-lines-per-function": ["error", 70] } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
