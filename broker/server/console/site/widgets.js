// The small parts that pages are made of.

import { address } from "./address.js";
import { html } from "./dom.js";
import { exchangeName, plain } from "./format.js";

/** @import { Child } from "./dom.js" */

/**
 * @param {string} title
 * @param {(Child | Child[])[]} beside
 */
export function heading(title, ...beside) {
  document.title = `${title} · Leveret`;
  return html("header", { class: "heading" }, html("h1", { class: "name" }, title), ...beside);
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} content
 */
export function card(title, ...content) {
  return html("section", { class: "card", "aria-label": title }, html("h2", {}, title), ...content);
}

/** @param {Record<string, string>} figures */
export function tiles(figures) {
  return definitions("tiles", figures);
}

/** @param {Table} facts */
export function factList(facts) {
  return definitions("facts", facts);
}

/**
 * @param {string} style
 * @param {Table} entries
 */
function definitions(style, entries) {
  const rows = Object.entries(entries).map(([term, value]) =>
    html("div", {}, html("dt", {}, term), html("dd", {}, plain(value))),
  );
  return html("dl", { class: style }, rows);
}

/**
 * @param {string} text
 * @param {"" | "good" | "warning" | "bad" | "managed"} tone
 */
export function badge(text, tone = "") {
  return html("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {string} text
 * @param {"good" | "warning" | "bad" | "managed"} tone
 */
export function notice(text, tone) {
  return html("p", { class: `notice ${tone}` }, text);
}

/**
 * @param {string} text
 * @param {() => void} act
 */
export function button(text, act, style = "") {
  const element = html("button", { type: "button", class: style }, text);
  element.addEventListener("click", act);
  return element;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return html("label", { class: "field" }, html("span", {}, label), control);
}

/**
 * @param {"queue" | "exchange" | "connection"} page
 * @param {string} vhost
 * @param {string} name
 */
export function link(page, vhost, name) {
  const text = page === "exchange" ? exchangeName(name) : name;
  return html("a", { class: "name", href: address(page, { vhost, name }), title: text }, text);
}
