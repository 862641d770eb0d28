// Depths and rates, as the overview and a queue's page both show them.

import { chart } from "./chart.js";
import { html } from "./dom.js";
import { count, rate } from "./format.js";
import { card } from "./widgets.js";

/**
 * @param {Traffic} traffic
 * @param {"publish" | "deliver_get" | "ack"} event
 */
export function rateOf({ message_stats }, event) {
  return message_stats?.[`${event}_details`]?.rate;
}

/** Returns a function that adds a sample to both charts, and draws them. */
export function trafficCharts() {
  const depths = chart(count);
  const rates = chart(rate);
  /**
   * @param {Depth} depth
   * @param {Traffic} traffic
   */
  return (depth, traffic) =>
    html(
      "div",
      { class: "pair" },
      card(
        "Queued messages",
        depths({ Ready: depth.messages_ready, Unacked: depth.messages_unacknowledged }),
      ),
      card(
        "Message rates",
        rates({
          Published: rateOf(traffic, "publish"),
          Delivered: rateOf(traffic, "deliver_get"),
          Acked: rateOf(traffic, "ack"),
        }),
      ),
    );
}
