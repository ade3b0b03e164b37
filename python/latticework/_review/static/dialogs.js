// The dialogs, and the line that says what is wrong.

import { control, fill, make, part } from "./dom.js";
import { asProblem } from "./requests.js";

/**
 * Opens a dialog. If `submit` fails, it stays open with what was typed, and says why.
 * @param {"tag" | "note" | "export" | "help"} name
 * @param {() => unknown} submit
 * @param {string} subject What it is about. A cancelled draft is kept only for the same one.
 */
export function showDialog(name, submit = () => {}, subject = "") {
  const dialog = /** @type {HTMLDialogElement} */ (part(`${name}-dialog`));
  const form = /** @type {HTMLFormElement} */ (dialog.firstElementChild);
  const failure = dialog.querySelector(".failure") ?? make("p");
  fill(failure);
  if (name !== "export" && (!subject || subject !== form.dataset.subject)) form.reset();
  form.dataset.subject = subject;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await submit();
      form.reset();
      dialog.close();
    } catch (error) {
      fill(failure, `${asProblem(error).message} ${asProblem(error).hint}`);
    }
    form.ariaBusy = null;
  };
  form.onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  };
  for (const button of dialog.querySelectorAll("button")) {
    if (button.matches(".close")) button.onclick = () => dialog.close();
  }
  dialog.showModal();
}

export function hideProblem() {
  part("mistake").hidden = true;
  control("query").removeAttribute("aria-invalid");
}

/**
 * @param {unknown} error A mistake in the query is shown at its place, and selected in the box.
 */
export function showProblem(error) {
  const { message, hint, span } = asProblem(error);
  const box = control("query");
  let place = null;
  if (span) {
    const letters = [...box.value]; // The span counts code points.
    const [before, at, after] = [[0, span[0]], span, [span[1]]].map((ends) =>
      letters.slice(...ends).join(""),
    );
    place = make("code", {}, before.slice(-80), make("mark", {}, at || " "), after.slice(0, 80));
    box.setAttribute("aria-invalid", "true");
    box.focus();
    box.setSelectionRange(before.length, before.length + at.length);
  }
  fill(part("mistake"), make("strong", {}, `${message} `), place, hint);
  part("mistake").hidden = false;
}
