// The dialogs that publish and purge messages.

import { exchangeSegment, post, remove } from "./api.js";
import { openDialog } from "./dialog.js";
import { html } from "./dom.js";
import { exchangeName } from "./format.js";
import { parseHeaders } from "./json.js";
import { field, notice } from "./widgets.js";

/**
 * @param {string} vhost
 * @param {string} exchange
 * @param {string} [queue] With the default exchange, the queue to publish to.
 */
export function openPublish(vhost, exchange, queue) {
  const key = html("input", { spellcheck: "false" });
  const body = html("textarea", { rows: 6, spellcheck: "false" });
  const contentType = html("input", { placeholder: "application/json" });
  const headers = html("input", { placeholder: '{"region": "eu"}', spellcheck: "false" });
  const persistent = html("input", { type: "checkbox", checked: true });
  const content = [
    queue === undefined && field("Routing key", key),
    field("Body", body),
    field("Content type", contentType),
    field("Headers", headers),
    html("label", {}, persistent, " Persistent"),
  ];
  openDialog(
    { title: `Publish to ${queue ?? exchangeName(exchange)}`, action: "Publish" },
    content,
    async () => {
      const properties = {
        delivery_mode: persistent.checked ? 2 : 1,
        content_type: contentType.value || undefined,
        headers: headers.value ? parseHeaders(headers.value) : undefined,
      };
      const message = {
        routing_key: queue ?? key.value,
        properties,
        payload: body.value,
        payload_encoding: "string",
      };
      /** @type {{ routed: boolean }} */
      const { routed } = await post(["exchanges", vhost, exchangeSegment(exchange), "publish"], message);
      return routed
        ? notice("Published.", "good")
        : notice("No queue took the message, so it was dropped.", "warning");
    },
  );
}

/**
 * @param {string} vhost
 * @param {string} queue
 * @param {() => void} purged
 */
export function openPurge(vhost, queue, purged) {
  const warning = html("p", {}, "Every waiting message is deleted for good. Unacked messages stay.");
  openDialog({ title: `Purge ${queue}?`, action: "Purge", isDestructive: true }, [warning], async (close) => {
    await remove(["queues", vhost, queue, "contents"]);
    close();
    purged();
    return null;
  });
}
