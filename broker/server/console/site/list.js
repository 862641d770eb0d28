// A searchable list. The broker filters, sorts and pages it, so its length costs the browser nothing.

import { amend, current } from "./address.js";
import { get, Refusal } from "./api.js";
import { html, patch } from "./dom.js";
import { count } from "./format.js";
import { live } from "./live.js";
import { table } from "./table.js";
import { button, heading } from "./widgets.js";

/** @import { Column } from "./table.js" */

const PAGE_SIZE = 50;

/**
 * @template Item
 * @param {AbortSignal} left
 * @param {string} title
 * @param {Column<Item>[]} columns
 */
export function listPage(left, title, columns) {
  const kind = title.toLowerCase();
  const search = searchBox(kind, () => change({ search: search.value, page: "" }));
  const rows = html("div", { class: "card" });
  const range = html("span", { class: "muted", role: "status" });
  const previous = button("Previous", () => change({ page: String(view().page - 1) }));
  const next = button("Next", () => change({ page: String(view().page + 1) }));
  const pager = html("footer", { class: "pager", hidden: true }, range, previous, next);

  /** @param {Listing<Item>} listing */
  function show({ items, filtered_count, page_count }) {
    const { page, order, search } = view();
    patch(rows, table(columns, items, search ? `No ${kind} match.` : `There are no ${kind}.`, order));
    const before = (page - 1) * PAGE_SIZE;
    patch(range, `${count(before + 1)}–${count(before + items.length)} of ${count(filtered_count)}`);
    pager.hidden = items.length === 0;
    previous.disabled = page <= 1;
    next.disabled = page >= page_count;
  }
  const refresh = live(left, () => /** @type {Promise<Listing<Item>>} */ (load(kind)), show);

  /** @param {Record<string, string>} changes */
  function change(changes) {
    amend(changes);
    void refresh();
  }
  rows.addEventListener("click", ({ target }) => {
    const sort = target instanceof HTMLElement && target.dataset.sort;
    if (!sort) return;
    const { order } = view();
    const isFigure = columns.some((column) => column.sort === sort && column.numeric);
    const descending = order.sort === sort ? !order.descending : isFigure;
    change({ sort, descending: descending ? "yes" : "", page: "" });
  });
  return [heading(title, search), rows, pager];
}

/**
 * @param {string} kind
 * @param {() => void} changed
 */
export function searchBox(kind, changed) {
  const label = `Search ${kind}`;
  const value = current().parameters.search;
  const box = html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    value,
  });
  box.addEventListener("input", changed);
  return box;
}

function view() {
  const { search = "", sort = "name", descending, page } = current().parameters;
  return { search, order: { sort, descending: Boolean(descending) }, page: Math.max(Number(page) || 1, 1) };
}

/**
 * @param {string} kind
 * @returns {Promise<unknown>}
 */
async function load(kind) {
  const { search, order, page } = view();
  const sorting = { sort: order.sort, sort_reverse: String(order.descending) };
  try {
    return await get([kind], { page: String(page), page_size: String(PAGE_SIZE), name: search, ...sorting });
  } catch (error) {
    const isPastTheEnd = error instanceof Refusal && error.status === 400 && page > 1;
    if (!isPastTheEnd) throw error;
    amend({ page: "" });
    return load(kind);
  }
}
