// Keeps a page fresh and sends uploads. Everything else works without it.
"use strict";

const main = document.querySelector("main");
const live = document.getElementById("live");
let isPaused = false;
let served = main.innerHTML;

function say(state) {
  live.textContent = live.dataset.state = state;
}

// Replacing the page would lose what somebody is typing, choosing or selecting.
function isBusy() {
  const isEdited = (field) => field.value !== field.defaultValue;
  return (
    document.activeElement.matches("input, select") ||
    [...main.querySelectorAll("input")].some(isEdited) ||
    main.querySelector("[data-edited], :active") !== null ||
    !getSelection().isCollapsed
  );
}

// Keeps the focus, what is unfolded, and how far each table is scrolled.
function replaceWith(fresh) {
  const all = (selector) => [...main.querySelectorAll(selector)];
  const focusable = "a, button, summary, [tabindex]";
  const focus = all(focusable).indexOf(document.activeElement);
  const unfolded = new Map(all("details").map((details) => [details.dataset.key, details.open]));
  const scrolled = all(".scroll").map((box) => [box.scrollLeft, box.scrollTop]);
  main.replaceChildren(...fresh.childNodes);
  all("details").forEach((details) => (details.open = unfolded.get(details.dataset.key) ?? details.open));
  all(".scroll").forEach((box, index) => box.scrollTo(...(scrolled[index] ?? [0, 0])));
  all(focusable)[focus]?.focus({ preventScroll: true });
  offerUpload();
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (response.status === 401) return location.reload();
  if (response.status >= 500) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (fresh.innerHTML === served || isBusy()) return;
  served = fresh.innerHTML;
  main.dataset.refresh = fresh.dataset.refresh ?? "";
  replaceWith(fresh);
}

async function keepFresh() {
  say("Live");
  live.hidden = false;
  while (main.dataset.refresh) {
    await new Promise((wake) => setTimeout(wake, 1000 * main.dataset.refresh));
    if (isPaused || document.hidden) continue;
    const state = await refresh().then(() => "Live", () => "No connection");
    say(isPaused ? "Paused" : state);
  }
  live.hidden = true;
}

// The API takes the file itself as the body, which no plain form can send.
function offerUpload() {
  const form = document.getElementById("upload");
  if (!form) return;
  const [button, output] = [form.querySelector("button"), form.querySelector("output")];
  button.disabled = false;
  output.value = "";
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [file] = form.elements.file.files;
    output.value = "Sending…";
    try {
      const address = `/api/v1/uploads?${new URLSearchParams({ name: file.name })}`;
      const answer = await (await fetch(address, { method: "POST", body: file })).json();
      if (answer.error) throw new Error(answer.error);
      location.assign(`/jobs/${answer.id}`);
    } catch (error) {
      output.value = `It was not taken: ${error.message}`;
    }
  });
}

main.addEventListener("change", (event) => event.target.setAttribute("data-edited", ""));
live.addEventListener("click", () => say((isPaused = !isPaused) ? "Paused" : "Live"));
offerUpload();
keepFresh();
