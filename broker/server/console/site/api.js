// The HTTP API. The page sends the credentials itself and sets no cookie, so the browser has
// nothing that it could attach to another site's request.

import { parse } from "./json.js";

const CREDENTIALS = "leveret.credentials";
const READ_TIMEOUT_MS = 15_000;

/** @typedef {Record<string, string>} Query */

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/**
 * Keeps the credentials, for this tab alone, if the broker takes them.
 * @param {string} user
 * @param {string} password
 */
export async function logIn(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  const credentials = btoa(String.fromCodePoint(...bytes));
  await send("GET", ["whoami"], { credentials });
  sessionStorage.setItem(CREDENTIALS, credentials);
}

export function logOut() {
  sessionStorage.removeItem(CREDENTIALS);
  location.reload();
}

export function isLoggedIn() {
  return sessionStorage.getItem(CREDENTIALS) !== null;
}

/**
 * @template Answer
 * @param {string[]} path
 * @param {Query} query
 * @returns {Promise<Answer>}
 */
export function get(path, query = {}) {
  return send("GET", path, { query });
}

/**
 * @template Answer
 * @param {string[]} path
 * @param {unknown} body
 * @returns {Promise<Answer>}
 */
export function post(path, body) {
  return send("POST", path, { body });
}

/** @param {string[]} path */
export async function remove(path) {
  await send("DELETE", path, {});
}

/**
 * How a path names an exchange.
 * @param {string} name
 */
export function exchangeSegment(name) {
  return name || "amq.default";
}

/**
 * @template Answer
 * @param {string} method
 * @param {string[]} path
 * @param {{ query?: Query, body?: unknown, credentials?: string | null }} details
 * @returns {Promise<Answer>}
 */
async function send(method, path, { query, body, credentials = sessionStorage.getItem(CREDENTIALS) }) {
  // A URL resolves these however they are encoded, and would name another object.
  const unusable = path.find((segment) => ["", ".", ".."].includes(segment));
  if (unusable !== undefined) throw new Error(`The name "${unusable}" cannot be part of a URL.`);
  const url = `api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`;
  const response = await fetch(url, {
    method,
    headers: { authorization: `Basic ${credentials}`, "content-type": "application/json" },
    body: body === undefined ? null : JSON.stringify(body),
    credentials: "omit",
    cache: "no-store",
    signal: method === "GET" ? AbortSignal.timeout(READ_TIMEOUT_MS) : null,
  }).catch((cause) => {
    throw new Error("The broker does not answer.", { cause });
  });
  const text = await response.text();
  const isJson = text && response.headers.get("content-type")?.includes("json");
  const answer = isJson ? parse(text) : null;
  if (response.ok) return /** @type {Answer} */ (answer);
  const reason = /** @type {{ reason?: string } | null} */ (answer)?.reason;
  throw new Refusal(response.status, reason ?? `The broker answered ${response.status}.`);
}
