// Light or dark: as the system has it, unless the user chose.

import { h } from "./dom.js";
import { field, options } from "./forms.js";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "System";
}

export function themeField() {
  const choices = options(["System", "Light", "Dark"], document.documentElement.dataset.theme);
  const select = h("select", { name: "theme" }, choices);
  select.onchange = () => {
    localStorage.setItem("theme", select.value);
    applyTheme();
  };
  return field("Theme", select);
}
