import { button } from "./widgets.js";

const KEY = "leveret.theme";
const THEMES = ["auto", "light", "dark"];

/** Applies the stored theme, and returns the button that steps through the themes. */
export function themeButton() {
  let theme = localStorage.getItem(KEY) ?? "auto";
  const element = button("", step, "quiet");
  function step() {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] ?? "auto";
    localStorage.setItem(KEY, theme);
    apply();
  }
  function apply() {
    document.documentElement.dataset.theme = theme;
    element.textContent = `Theme: ${theme}`;
  }
  apply();
  return element;
}
