import { get, logOut, Refusal } from "./api.js";
import { html, patch } from "./dom.js";
import { reason } from "./format.js";

const INTERVAL_MS = 2000;

/** Where a page says that what it shows is out of date. */
export const trouble = html("p", { class: "notice bad", role: "alert" });

/**
 * Loads and shows data now, and again and again while the page is in view. A slow answer never
 * overwrites a later one. Returns a function that refreshes at once.
 * @template Data
 * @param {AbortSignal} left Fires when the user leaves the page.
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => void} show
 */
export function live(left, load, show, intervalMs = INTERVAL_MS) {
  let latest = 0;
  let timer = 0;
  async function refresh() {
    clearTimeout(timer);
    const round = ++latest;
    const isWanted = () => round === latest && !left.aborted;
    if (!isWanted()) return;
    try {
      const data = await load();
      if (!isWanted()) return;
      patch(trouble);
      show(data);
    } catch (error) {
      if (!isWanted()) return;
      patch(trouble, reason(error));
      await logOutIfRevoked(error);
    }
    if (isWanted() && intervalMs < Infinity) timer = window.setTimeout(refreshIfInView, intervalMs);
  }
  function refreshIfInView() {
    if (!document.hidden) void refresh();
  }
  if (intervalMs < Infinity) document.addEventListener("visibilitychange", refreshIfInView, { signal: left });
  void refresh();
  return refresh;
}

/**
 * The broker answers 401 both to a wrong password and to a missing right.
 * @param {unknown} error
 */
async function logOutIfRevoked(error) {
  if (isDenied(error) && (await get(["whoami"]).then(() => false, isDenied))) logOut();
}

/** @param {unknown} error */
export function isDenied(error) {
  return error instanceof Refusal && error.status === 401;
}
