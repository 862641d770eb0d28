import { html, patch } from "./dom.js";
import { reason } from "./format.js";
import { button, notice } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/**
 * A form that runs `act`, once at a time, and shows what it returns or throws.
 * @param {Child[]} content
 * @param {HTMLButtonElement[]} buttons
 * @param {() => Promise<Child | Child[]>} act
 */
export function actionForm(content, buttons, act) {
  const outcome = html("div", { class: "outcome", role: "status" });
  const form = html("form", {}, content, outcome, html("footer", {}, buttons));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    patch(outcome);
    patch(outcome, await act().catch((error) => notice(reason(error), "bad")));
    form.ariaBusy = null;
  });
  return form;
}

/**
 * Opens a modal form. Its first field gets the focus, or else the button that closes it.
 * @param {{ title: string, action: string, isDestructive?: boolean }} labels
 * @param {Child[]} content
 * @param {(close: () => void) => Promise<Child | Child[]>} act
 */
export function openDialog({ title, action, isDestructive }, content, act) {
  const dialog = html("dialog", { "aria-label": title }, html("h2", { class: "name" }, title));
  const close = () => dialog.close();
  const submit = html("button", { class: isDestructive ? "danger" : "primary" }, action);
  dialog.append(
    actionForm(content, [button(isDestructive ? "Cancel" : "Close", close), submit], () => act(close)),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
}
