// The frame around the pages. A page is a function that returns its elements, and keeps them
// up to date through `live` until its signal fires.

import { address, current } from "./address.js";
import { isLoggedIn, logOut } from "./api.js";
import { html, patch } from "./dom.js";
import { title } from "./format.js";
import { listenForShortcuts } from "./keyboard.js";
import { trouble } from "./live.js";
import { connectionPage, connectionsPage } from "./pages/connections.js";
import { exchangePage, exchangesPage } from "./pages/exchanges.js";
import { loginPage } from "./pages/login.js";
import { mapPage } from "./pages/map.js";
import { messagesPage } from "./pages/messages.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { themeButton } from "./theme.js";
import { button, heading } from "./widgets.js";

/** @typedef {(left: AbortSignal, parameters: Record<string, string>) => Element[]} Page */

const SECTIONS = ["overview", "queues", "exchanges", "map", "connections", "nodes"];
/** @type {Map<string, Page>} */
const PAGES = new Map(
  Object.entries({
    overview: overviewPage,
    queues: queuesPage,
    queue: queuePage,
    messages: messagesPage,
    exchanges: exchangesPage,
    exchange: exchangePage,
    map: mapPage,
    connections: connectionsPage,
    connection: connectionPage,
    nodes: nodesPage,
  }),
);

const theme = themeButton();
const navigation = html("nav", { "aria-label": "Sections" });
const main = html("main", { tabindex: -1 });
let visit = new AbortController();

function showPage() {
  visit.abort();
  visit = new AbortController();
  const { page, parameters } = current();
  const links = SECTIONS.map((section) => {
    const isCurrent = section === page || section === (page === "messages" ? "queues" : `${page}s`);
    return html("a", { href: address(section), "aria-current": isCurrent && "page" }, title(section));
  });
  patch(navigation, links);
  patch(trouble);
  main.replaceChildren(
    trouble,
    ...(PAGES.get(page)?.(visit.signal, parameters) ?? [heading("No such page")]),
  );
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showConsole() {
  const brand = html(
    "span",
    { class: "brand" },
    html("img", { src: "console/icon.svg", alt: "" }),
    "Leveret",
  );
  const bar = html("header", { class: "bar" }, brand, navigation, theme, button("Log out", logOut, "quiet"));
  document.body.replaceChildren(bar, main);
  addEventListener("hashchange", showPage);
  listenForShortcuts(SECTIONS);
  showPage();
}

if (isLoggedIn()) showConsole();
else document.body.replaceChildren(loginPage(showConsole));
