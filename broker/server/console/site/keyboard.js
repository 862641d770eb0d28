// Shortcuts. Everything that they do can also be reached with Tab and Enter.

import { address } from "./address.js";

/** @param {string[]} sections `g` and a section's first letter go there. */
export function listenForShortcuts(sections) {
  let previousKey = "";
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    if (isChord || !(target instanceof Element) || target.closest("dialog")) return;
    const isTyping = target.matches("input, textarea, select");
    const section = previousKey === "g" && sections.find((name) => name[0] === key);
    previousKey = isTyping ? "" : key;
    if (key === "ArrowDown" || key === "ArrowUp") moveAmongRows(event, target);
    else if (isTyping) return;
    else if (section) location.hash = address(section);
    else if (key === "/") focus(event, document.querySelector("main input[type=search]"));
  });
}

/**
 * @param {KeyboardEvent} event
 * @param {Element} target
 */
function moveAmongRows(event, target) {
  const stops = [...document.querySelectorAll("main input[type=search], main td:first-child a")];
  const index = stops.indexOf(target);
  if (index >= 0) focus(event, stops[index + (event.key === "ArrowDown" ? 1 : -1)]);
}

/**
 * @param {KeyboardEvent} event
 * @param {Element | null | undefined} element
 */
function focus(event, element) {
  if (!(element instanceof HTMLElement)) return;
  event.preventDefault();
  element.focus();
}
