"use strict";
// Only one page of rows is ever in the document, and only as text nodes.
const pageSize = 25;
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const rows = data.differences.concat(data.same.map(([resource, value]) => ["same", resource, value, value]));
const number = (n) => n.toLocaleString("en");
let texts; // each row in lower case, made at the first search
let matches = rows;
let first = 0;

function filter() {
  const words = element("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const kind = element("kind").value;
  if (words.length > 0) texts ??= rows.map((row) => row.slice(1).join(" ").toLowerCase());
  const ofKind = (row) => kind === "" || row[0] === kind || (kind === "differences" && row[0] !== "same");
  matches = rows.filter((row, i) => ofKind(row) && words.every((word) => texts[i].includes(word)));
  show(0);
}

function show(from) {
  first = from;
  const shown = matches.slice(first, first + pageSize);
  const body = element("rows");
  body.replaceChildren();
  for (const row of shown) {
    const line = body.insertRow();
    for (const text of row) line.insertCell().textContent = text;
    line.cells[0].className = row[0];
  }
  const range = `${number(first + 1)} to ${number(first + shown.length)} of ${number(matches.length)}`;
  const omitted = data.omitted > 0 ? `; ${number(data.omitted)} more that are the same are not in this page` : "";
  element("count").textContent = (shown.length > 0 ? range : "No rows") + omitted;
  element("previous").disabled = first === 0;
  element("next").disabled = first + pageSize >= matches.length;
}

element("filter").addEventListener("input", filter);
element("kind").addEventListener("change", filter);
element("previous").addEventListener("click", () => show(first - pageSize));
element("next").addEventListener("click", () => show(first + pageSize));
filter();
