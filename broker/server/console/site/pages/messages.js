// A queue's waiting messages. Looking takes none, and counts as no delivery.

import { address } from "../address.js";
import { get, post } from "../api.js";
import { openDialog } from "../dialog.js";
import { html, patch } from "../dom.js";
import { bytes, counted, duration, exchangeName, title } from "../format.js";
import { live } from "../live.js";
import { button, factList, heading, notice } from "../widgets.js";

const PAGE_SIZE = 20;
const MAX_SHOWN_BYTES = 50_000;

/**
 * @param {AbortSignal} left
 * @param {Record<string, string>} parameters
 */
export function messagesPage(left, { vhost = "/", name = "", from = "0" }) {
  const path = ["leveret", "queues", vhost, name, "messages"];
  const outcome = html("div", { class: "stack", role: "status" });
  const list = html("div", { class: "stack" });

  /**
   * @param {"Delete" | "Redrive"} action
   * @param {string} [ticket] Without it, all messages.
   */
  function ask(action, ticket) {
    const isDestructive = action === "Delete";
    const question = `${action} ${ticket ? `message ${ticket}` : "every dead letter"} of ${name}?`;
    const effect = isDestructive
      ? "It is deleted for good."
      : "A dead letter goes back to the queue that it died in.";
    openDialog({ title: question, action, isDestructive }, [html("p", {}, effect)], async (close) => {
      /** @type {{ count: number, left?: number }} */
      const { count, left } = await post(
        [...path, action.toLowerCase()],
        ticket ? { tickets: [ticket] } : { all: true },
      );
      const done = `${counted(count, "message")} ${isDestructive ? "deleted" : "redriven"}.`;
      patch(
        outcome,
        left
          ? notice(`${done} ${counted(left, "other")} had no queue to go back to.`, "warning")
          : notice(done, "good"),
      );
      close();
      void refresh();
      return null;
    });
  }
  const redriveAll = button("Redrive all", () => ask("Redrive"));
  redriveAll.hidden = true;

  /** @param {{ messages: Message[], next: string | null }} page */
  function show({ messages, next }) {
    redriveAll.hidden = !messages.some((message) => message.died_in !== null);
    const onward =
      next !== null &&
      html("a", { class: "button", href: address("messages", { vhost, name, from: next }) }, "Next");
    const cards = messages.map((message) => messageCard(message, ask));
    if (cards.length === 0) cards.push(html("p", { class: "card empty" }, "No message is waiting."));
    list.replaceChildren(...cards, html("footer", { class: "pager" }, html("span"), onward));
  }
  const query = { from, limit: String(PAGE_SIZE), truncate: String(MAX_SHOWN_BYTES) };
  // Only on request, so that a message stays where it is while it is read.
  const refresh = live(left, () => get(path, query), show, Infinity);
  const back = html("a", { class: "button", href: address("queue", { vhost, name }) }, "Back to the queue");
  return [heading(`Messages in ${name}`, back, button("Refresh", refresh), redriveAll), outcome, list];
}

/**
 * @param {Message} message
 * @param {(action: "Delete" | "Redrive", ticket: string) => void} ask
 * @returns {HTMLElement}
 */
function messageCard(message, ask) {
  const { ticket, arrived, due, attempts, died_in, payload_bytes } = message;
  const size = [
    bytes(payload_bytes),
    message.payload_encoding === "base64" && "shown as base64",
    payload_bytes > MAX_SHOWN_BYTES && `cut after ${bytes(MAX_SHOWN_BYTES)}`,
  ];
  const facts = {
    Exchange: exchangeName(message.exchange),
    "Routing key": message.routing_key,
    Arrived: `${duration((Date.now() - arrived) / 1000)} ago`,
    ...(due !== null && { "Due in": duration((due - Date.now()) / 1000) }),
    ...(attempts > 0 && { Attempts: attempts }),
    ...(died_in !== null && { "Died in": died_in }),
    ...Object.fromEntries(Object.entries(message.properties).map(([name, value]) => [title(name), value])),
    Body: size.filter(Boolean).join(", "),
  };
  const redrive = died_in !== null && button("Redrive", () => ask("Redrive", ticket));
  const header = html(
    "header",
    {},
    html("h2", {}, `Message ${ticket}`),
    redrive,
    button("Delete", () => ask("Delete", ticket), "risky"),
  );
  return html(
    "article",
    { class: "card message" },
    header,
    factList(facts),
    html("pre", {}, message.payload),
  );
}
