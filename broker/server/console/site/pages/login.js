import { logIn } from "../api.js";
import { actionForm } from "../dialog.js";
import { html } from "../dom.js";
import { field } from "../widgets.js";

/** @param {() => void} loggedIn */
export function loginPage(loggedIn) {
  const user = html("input", {
    autocomplete: "username",
    autocapitalize: "none",
    required: true,
    autofocus: true,
  });
  const password = html("input", { type: "password", autocomplete: "current-password", required: true });
  const submit = html("button", { class: "primary" }, "Log in");
  const form = actionForm([field("User", user), field("Password", password)], [submit], async () => {
    await logIn(user.value, password.value);
    loggedIn();
    return null;
  });
  const brand = html("h1", { class: "brand" }, html("img", { src: "console/icon.svg", alt: "" }), "Leveret");
  return html("main", { class: "login card" }, brand, form);
}
