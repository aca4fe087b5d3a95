// The pages work without this script. It updates a page in place, and keeps a
// form from being submitted twice.
"use strict";

const main = document.querySelector("main");
const notice = document.querySelector("#notice");
const trouble = document.querySelector("#trouble");

// A notice is shown once, and a reload or a copied link does not repeat it.
const address = new URL(location.href);
if (address.searchParams.has("notice")) {
  address.searchParams.delete("notice");
  history.replaceState(null, "", address);
  const left = JSON.parse(sessionStorage.getItem("left"));
  if (left?.path === location.pathname) scrollTo(0, left.scrollY);
}

notice?.addEventListener("click", () => notice.remove());

let submitted = false;
addEventListener("pageshow", () => { submitted = false; });
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (submitted) return event.preventDefault();
  submitted = true;
  event.submitter?.setAttribute("aria-busy", "true");
  sessionStorage.setItem("left", JSON.stringify({ path: location.pathname, scrollY }));
  setTimeout(() => { submitted = false; }, 5000); // the visitor may have stopped the browser
});

// patch makes old look like next. It keeps the nodes that it can, and so the
// focus, what is being typed, and which details are open.
function patch(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeName !== next.nodeName || old.id !== next.id) return old.replaceWith(next);
  if (!(old instanceof Element)) return void (old.nodeValue = next.nodeValue);
  if (old.matches("form.filter")) return;

  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) old.setAttribute(name, value);
  const olds = [...old.childNodes], nexts = [...next.childNodes];
  nexts.forEach((node, i) => (olds[i] ? patch(olds[i], node) : old.append(node)));
  olds.slice(nexts.length).forEach((node) => node.remove());
}

// isInUse reports whether the visitor points at, has tabbed to, or has selected part of a table.
function isInUse(table) {
  const selection = getSelection();
  const hovers = !matchMedia("(pointer: coarse)").matches; // after a tap, :hover stays on
  return hovers && table.matches(":hover") || table.matches(":has(:focus-visible)") ||
    !selection.isCollapsed && selection.containsNode(table, true);
}

// patchFigures brings a section up to date, but moves no row and changes no button.
function patchFigures(section, next) {
  for (const text of ["h1", ".foot"]) {
    const [was, is] = [section, next].map((parent) => parent?.querySelector(text));
    if (was && is) patch(was, is);
  }
  for (const row of section.querySelectorAll("tr[id]")) {
    const cells = [...(next?.ownerDocument.getElementById(row.id)?.cells ?? [])];
    row.classList.toggle("gone", cells.length === 0);
    cells.forEach((cell, i) => cell.matches(".actions") || patch(row.cells[i], cell));
  }
}

function update(page) {
  const state = () => main.querySelector("#state")?.textContent;
  const buttons = () => [...main.querySelectorAll("form[method=post] button")];
  const place = (button) => `${button.form.getAttribute("action").split("&")[0]} ${button.getBoundingClientRect().top}`;
  const before = state(), places = new Set(buttons().map(place));

  // Nothing may move in or above a table that is in use.
  const sections = [...main.querySelectorAll("section")];
  const held = sections.findLastIndex((section) => [...section.querySelectorAll("table")].some(isInUse));
  if (held < 0) {
    patch(main, page.querySelector("main"));
  } else {
    sections.forEach((section, i) => {
      const next = page.getElementById(section.id);
      if (i > held && next) patch(section, next);
      else patchFigures(section, next);
    });
  }
  document.body.classList.toggle("held", held >= 0);
  document.title = page.title;
  if (state() !== before) notice?.remove();

  // A touch screen has no hover to hold the rows, so a button that has just moved ignores taps.
  for (const button of buttons()) {
    if (!places.has(place(button))) button.animate({ pointerEvents: ["none", "none"] }, 800);
  }
}

// load returns the page as it is now, or throws an error that says why not.
async function load() {
  const response = await fetch(address, { redirect: "manual", signal: AbortSignal.timeout(15000) })
    .catch(() => { throw new Error("The server does not answer."); });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok && page.querySelector("#trouble")) return page;
  const loggedOut = response.ok || [0, 401, 403].includes(response.status);
  throw new Error(page.querySelector("#problem")?.textContent ??
    (loggedOut ? "Reload the page to log in again." : `The server answers with status ${response.status}.`));
}

// follow updates the page for as long as the server marks it as live.
async function follow() {
  for (let wait = 2000, updated = new Date(), page = document; "live" in page.body.dataset; ) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (document.hidden || submitted) continue;
    const began = performance.now();
    try {
      page = await load();
      update(page);
      trouble.textContent = "";
      updated = new Date();
    } catch (error) {
      trouble.textContent = `Not updated since ${updated.toLocaleTimeString()}. ${error.message} Still trying.`;
    }
    // A slow database is asked less often.
    wait = Math.min(Math.max(2000, 4 * (performance.now() - began)), 10000);
  }
}

follow();
