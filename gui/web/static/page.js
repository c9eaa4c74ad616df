// The server renders every part of the page. This script fetches a part in place of a reload, and follows the log.

const byId = (id) => document.getElementById(id);
const rows = () => [...document.querySelectorAll("#results tr[id^=row-]")];
const rowLink = (row) => row?.querySelector("a");
const announce = (text) => (byId("announcer").textContent = text);

// Only the latest request for each part may change the page.
const requests = {};

async function fetchPart(name) {
  requests[name]?.abort();
  const { signal } = (requests[name] = new AbortController());
  try {
    const response = await fetch(location.href, { headers: { "X-Part": name }, signal });
    if (response.status === 401) location.reload();
    return new DOMParser().parseFromString(await response.text(), "text/html").getElementById(name);
  } catch {
    return null; // A newer request took its place, or the core is down, which the header says.
  }
}

function keepingFocus(change) {
  const focused = document.activeElement?.id;
  change();
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

// carry gives a URL the values that the page's address now has for some parameters.
function carry(url, ...names) {
  const current = new URL(location).searchParams;
  for (const name of names) {
    if (current.get(name)) url.searchParams.set(name, current.get(name));
    else url.searchParams.delete(name);
  }
  return url;
}

let loading = 0;

async function showResults(url) {
  history.pushState(null, "", url);
  loading++;
  const results = await fetchPart("results");
  loading--;
  if (!results) return;
  keepingFocus(() => byId("results").replaceWith(results));
  announce(byId("count").textContent);
  const filter = (search) => [...new URLSearchParams(search)].filter(([name]) => !["id", "sort", "order"].includes(name)).join();
  for (const view of document.querySelectorAll("nav ul ul a")) {
    view.ariaCurrent = filter(view.search) === filter(location.search) ? "true" : null;
  }
  catchUp();
}

async function showDetail(id, { focus = false } = {}) {
  const url = new URL(location);
  if (id) url.searchParams.set("id", id);
  else url.searchParams.delete("id");
  for (const name of detailParams) url.searchParams.delete(name);
  history.replaceState(null, "", url);
  markSelection();
  const detail = await fetchPart("detail");
  if (!detail) return;
  byId("detail").replaceWith(detail);
  showMatches();
  if (focus) detail.focus();
}

// These say what is shown of the open record.
const detailParams = ["find", "part", "window", "whole", "raw"];

// showWithin moves about in the open record, and keeps the pane where it is.
async function showWithin(wanted) {
  const url = new URL(location);
  for (const name of detailParams) {
    if (wanted.has(name)) url.searchParams.set(name, wanted.get(name));
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  const detail = await fetchPart("detail");
  if (!detail) return;
  const { scrollTop } = byId("detail");
  keepingFocus(() => byId("detail").replaceWith(detail));
  if (document.activeElement === document.body) detail.focus({ preventScroll: true });
  detail.scrollTop = scrollTop;
  showMatches();
}

function showMatches() {
  for (const box of byId("detail").querySelectorAll(".json:has(mark)")) {
    box.scrollTop = box.querySelector("mark").getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
  }
  if (!new URL(location).searchParams.has("part")) byId("detail").querySelector("mark")?.scrollIntoView({ block: "nearest" });
}

const selectedId = () => new URL(location).searchParams.get("id");
const recordId = (row) => row.id.slice("row-".length);

function markSelection() {
  for (const row of rows()) row.ariaCurrent = recordId(row) === selectedId() ? "true" : null;
}

function closeDetail() {
  byId(`open-${selectedId()}`)?.focus();
  showDetail(null);
}

// Live updates wait while they are paused or would move what is being read.
let paused = false;
let stale = false;
let updating = false;
// What is replaced between the press and the release loses its click.
let pressed = false;

document.addEventListener("pointerdown", (event) => (pressed = event.button === 0));
for (const type of ["pointerup", "pointercancel", "pointermove"]) {
  // A menu can swallow the release, which the next move then shows. The click comes after this event.
  document.addEventListener(type, ({ buttons }) => {
    if (!pressed || buttons) return;
    setTimeout(() => {
      pressed = false;
      catchUp();
    });
  });
}

async function catchUp() {
  const reading = () => paused || pressed || loading > 0 || byId("scroller").scrollTop > 0;
  if (!stale || updating || reading()) return;
  stale = false;
  updating = true;
  const results = await fetchPart("results");
  updating = false;
  if (results && !reading()) keepingFocus(() => merge(results));
  else if (results) stale = true;
  catchUp();
}

// merge leaves the rows that remain untouched, so that a screen reader keeps its place among them.
function merge(results) {
  const body = document.querySelector("#results tbody");
  const next = [...results.querySelectorAll("tbody tr")];
  if (results.querySelector("#files") && byId("files")) results.querySelector("#files").open = byId("files").open;
  if (!body || !next.length || results.querySelector("table.changing")) return byId("results").replaceWith(results);
  byId("summary").replaceWith(results.querySelector("#summary"));
  const wanted = new Set(next.map((row) => row.id));
  for (const row of rows()) if (!wanted.has(row.id)) row.remove();
  next.forEach((row, i) => {
    if (body.rows[i]?.id !== row.id) body.insertBefore(row, body.rows[i] ?? null);
  });
  markSelection();
}

let changes;

function showConnection() {
  const open = changes.readyState === EventSource.OPEN;
  const [text, tone] = !open ? ["MCPProxy is not answering", "bad"] : paused ? ["Paused", "muted"] : ["Live", "good"];
  Object.assign(byId("connection"), { textContent: text, className: tone });
}

// A hidden tab lets go of its connection, because a browser allows only six to a host.
function follow() {
  changes?.close();
  if (document.hidden) return;
  changes = new EventSource("/activity/changes");
  changes.onopen = showConnection;
  changes.onmessage = () => {
    stale = true;
    catchUp();
  };
  changes.onerror = () => {
    showConnection();
    if (changes.readyState === EventSource.CLOSED) fetchPart("results"); // It finds out whether the session has ended.
  };
}

function applyFilters(event) {
  event.preventDefault();
  const form = new FormData(byId("filters"));
  const types = form.getAll("type");
  byId("types").firstElementChild.textContent = types.length ? `${types.length} type${types.length > 1 ? "s" : ""}` : "All types";
  form.set("type", types.join());
  const url = new URL("/activity", location);
  for (const [name, value] of form) if (value) url.searchParams.set(name, value);
  if (carry(url, "sort", "order", "id").href === location.href) return;
  showResults(url);
  if (selectedId()) showDetail(selectedId()); // It marks what is searched for.
}

// Listing the servers and clients reads the whole log, so it waits until someone reaches for the filters.
async function refreshChoices() {
  const fresh = await fetchPart("filters");
  for (const name of fresh ? ["server", "client"] : []) {
    const [select, { options }] = [byId("filters")[name], fresh[name]];
    [...options].forEach((option, i) => {
      if (![...select.options].some(({ value }) => value === option.value)) select.add(new Option(option.text, option.value), i);
    });
  }
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "The browser refused";
  }
  announce(button.textContent);
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (!target.closest("#types")) byId("types").open = false;
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const row = target.closest("#results tbody tr");
  const link = target.closest("thead a, .pager a");
  if (row && !row.id) location.assign(rowLink(row).href);
  else if (row) {
    rowLink(row).focus({ preventScroll: true });
    showDetail(recordId(row), { focus: event.detail === 0 }); // Enter, unlike the mouse, moves into the pane.
  } else if (link) showResults(carry(new URL(link.href), "id"));
  else if (target.matches(".within")) showWithin(new URL(target.href).searchParams);
  else if (target.matches("#clear") && !byId("filters").view) location.assign(selectedId() ? `/activity?${new URLSearchParams({ id: selectedId(), around: selectedId() })}` : "/activity");
  else if (target.closest("#close")) closeDetail();
  else if (target.matches(".copy")) copy(target);
  else return;
  event.preventDefault();
});

document.addEventListener("submit", (event) => {
  if (event.target !== byId("within")) return;
  event.preventDefault();
  showWithin(new FormData(event.target));
});

document.addEventListener("keydown", (event) => {
  const row = event.target.closest("#results tbody tr");
  const neighbour = { ArrowDown: row?.nextElementSibling, ArrowUp: row?.previousElementSibling }[event.key];
  if (neighbour) {
    rowLink(neighbour).focus();
    if (selectedId() && neighbour.id) showDetail(recordId(neighbour));
  } else if (event.key === "Escape" && byId("types").open) {
    byId("types").open = false;
    byId("types").firstElementChild.focus();
  } else if (event.key === "Escape" && selectedId()) closeDetail();
  else return;
  event.preventDefault();
});

byId("pause").hidden = false;
byId("pause").onclick = () => {
  paused = !paused;
  byId("pause").textContent = paused ? "Resume" : "Pause";
  showConnection();
  catchUp();
};
byId("filters").onsubmit = byId("filters").onchange = applyFilters;
for (const event of ["pointerenter", "focusin"]) byId("filters").addEventListener(event, refreshChoices);
byId("filters").q.addEventListener("search", applyFilters);
document.addEventListener("scroll", catchUp, true);
document.addEventListener("visibilitychange", follow);
addEventListener("popstate", () => location.hash || location.reload());
document.querySelector("#results [autofocus]")?.scrollIntoView({ block: "center" });
showMatches();
follow();
