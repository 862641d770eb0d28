// What queues and exchanges have in common: an owner, settings and bindings.

import { html } from "./dom.js";
import { pairs } from "./format.js";
import { table } from "./table.js";
import { badge, card, factList, link, notice } from "./widgets.js";

/**
 * @param {"queue" | "exchange"} kind
 * @param {Declared} object
 */
export function nameCell(kind, { vhost, name, owner }) {
  return html(
    "div",
    { class: "titled" },
    link(kind, vhost, name),
    owner != null && badge("managed", "managed"),
  );
}

/**
 * @param {string} resourceKind
 * @param {Declared} object
 */
export function ownerNotice(resourceKind, { owner }) {
  return (
    owner != null &&
    notice(`Managed by the ${resourceKind} resource ${owner}. Change its settings there.`, "managed")
  );
}

/** @param {Declared & { exclusive?: boolean, internal?: boolean }} object */
export function features({ durable, auto_delete, exclusive, internal }) {
  const all = [
    durable ? "durable" : "transient",
    auto_delete && "auto-delete",
    exclusive && "exclusive",
    internal && "internal",
  ];
  return all.filter(Boolean).join(", ");
}

/** @param {Declared} object */
export function settingsCard(object) {
  const fromPolicy = Object.entries(object.effective_policy_definition ?? {});
  const facts = [
    ["Vhost", object.vhost],
    ["Type", object.type],
    ["Features", features(object)],
    ...Object.entries(object.arguments)
      .filter(([name]) => name !== "x-queue-type")
      .map(([name, value]) => [`${name} (argument)`, value]),
    ...(object.policy ? [["Policy", object.policy]] : []),
    ...fromPolicy.map(([name, value]) => [`${name} (policy)`, value]),
  ];
  return card("Settings", factList(Object.fromEntries(facts)));
}

/**
 * @param {string} title
 * @param {string} vhost
 * @param {Binding[]} bindings
 * @param {"From" | "To"} end The end to show.
 */
export function bindingsCard(title, vhost, bindings, end) {
  /** @type {import("./table.js").Column<Binding>[]} */
  const columns = [
    {
      title: end,
      cell: ({ source, destination, destination_type }) =>
        end === "From"
          ? link("exchange", vhost, source)
          : html(
              "div",
              { class: "titled" },
              link(destination_type, vhost, destination),
              badge(destination_type),
            ),
    },
    { title: "Key", cell: ({ routing_key }) => html("code", {}, routing_key) },
    { title: "Arguments", cell: (binding) => html("code", {}, pairs(binding.arguments)) },
  ];
  return card(title, table(columns, bindings, "None."));
}
