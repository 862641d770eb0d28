import { html } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Child | Child[]} cell
 * @property {boolean} [numeric]
 * @property {string} [sort] The field by which the broker sorts this column.
 */

/** @typedef {{ sort: string, descending: boolean }} Order */

const MAX_ROWS = 200;

/**
 * With an `order`, the headings are buttons, whose `data-sort` says what a click asks for.
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 * @param {string} whenEmpty
 * @param {Order} [order]
 */
export function table(columns, items, whenEmpty, order) {
  if (items.length === 0) return html("p", { class: "empty" }, whenEmpty);
  const headings = columns.map(({ title, numeric, sort }) => {
    const direction = order?.descending ? "descending" : "ascending";
    const attributes = {
      class: numeric && "numeric",
      "aria-sort": sort && order?.sort === sort && direction,
    };
    return html("th", attributes, order && sort ? html("button", { "data-sort": sort }, title) : title);
  });
  const rows = items.slice(0, MAX_ROWS).map((item) => {
    const cells = columns.map(({ cell, numeric }) => html("td", { class: numeric && "numeric" }, cell(item)));
    return html("tr", {}, cells);
  });
  return html(
    "div",
    { class: "scroller" },
    html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, rows)),
    items.length > MAX_ROWS && html("p", { class: "empty" }, `And ${count(items.length - MAX_ROWS)} more.`),
  );
}
