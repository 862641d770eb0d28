// A view's address is `#/page?name=value`, so that a link or a reload shows the same view.

/**
 * @param {string} page
 * @param {Record<string, string>} parameters
 */
export function address(page, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return query ? `#/${page}?${query}` : `#/${page}`;
}

export function current() {
  const [page, ...query] = location.hash.slice(2).split("?");
  return { page: page || "overview", parameters: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/**
 * Changes the current address without leaving the page. An empty value drops its parameter.
 * @param {Record<string, string>} changes
 */
export function amend(changes) {
  const { page, parameters } = current();
  const kept = Object.entries({ ...parameters, ...changes }).filter(([, value]) => value);
  history.replaceState(null, "", address(page, Object.fromEntries(kept)));
}
