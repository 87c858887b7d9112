"use strict";
// Everything from the cluster reaches the document through text(), so none of it can become markup.

const pollMillis = 1000, timeoutMillis = 4000, staleSeconds = 5;
const phases = [
  ["starting", "copying ZooKeeper"],
  ["mirror", "a broker is the controller"],
  ["dual-write", "the quorum is the controller"],
  ["handed-over", "stock Kafka; no way back"],
  ["decommissioned", "Kafka's znodes are removed"],
];
const targets = { takeover: "dual-write", rollback: "mirror", handover: "handed-over" };
const modes = {
  absent: ["bad", "not running"],
  unflagged: ["", "ZooKeeper mode, no flag"],
  zookeeper: ["note", "ZooKeeper mode, flagged"],
  kraft: ["good", "KRaft mode"],
};

const $ = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en-US");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
// Control and direction characters would let a name disguise itself or its neighbours.
const text = (value) => String(value).replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");
const sentence = (p) => `${p.subject}: ${p.message}` + (p.remedy ? (p.message.endsWith(".") ? " " : "; ") + p.remedy : "");
const fromLeader = (s) => s.leader_id >= 0 && s.node_id === s.leader_id;
const claimLost = (s) => !s.transition && s.next_command === "migrator rollback";
const zooKeeperAway = (s) => s.warnings.some((w) => w.subject === "ZooKeeper");

function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children.map((child) => (child instanceof Node ? child : text(child))));
  return e;
}

// fill leaves unchanged content alone, so that a selection survives the next poll.
function fill(id, ...children) {
  const next = element("div", "", ...children);
  if (next.innerHTML !== $(id).innerHTML) $(id).replaceChildren(...next.childNodes);
}

function showPhases(s) {
  const now = phases.findIndex(([name]) => name === s.phase);
  fill("phases", ...phases.map(([name, gist], i) => {
    const target = name === targets[s.transition] && i !== now;
    const item = element("li", target ? "target" : i < now ? "good" : i === now ? "note" : "", element("b", "", name), element("small", "", gist));
    if (i === now) item.setAttribute("aria-current", "step");
    return item;
  }));
}

function showNext(s) {
  let [tone, title] = ["good", "Ready. Next:"];
  if (s.transition) [tone, title] = ["note", "Under way:"];
  else if (claimLost(s)) [tone, title] = ["bad", "The claim on ZooKeeper is lost. Run:"];
  else if (!s.next_command) [tone, title] = [s.leader_id < 0 && s.phase !== "handed-over" ? "bad" : "note", "Waiting"];
  else if (s.waiting.length) [tone, title] = ["warn", "Not ready yet for"];
  $("next").className = "panel " + tone;
  fill("next-title", title);
  fill("command", s.next_command);
  fill("waiting", ...s.waiting.map((line) => element("li", "", line)));
}

const unknown = ["", "unknown", "only the leader knows"];
const unread = ["warn", "unknown", "ZooKeeper is not read"];

function controllerTile(s) {
  if (!fromLeader(s)) return unknown;
  if (s.zookeeper_controller >= 0) return [s.phase === "dual-write" ? "warn" : "", `broker ${s.zookeeper_controller}`, "elected in ZooKeeper"];
  if (s.phase === "dual-write" && !claimLost(s)) return ["", `node ${s.leader_id}`, s.controller ? "Apache's controller" : "the bridge's leader"];
  return s.phase === "starting" || zooKeeperAway(s) ? unread : ["bad", "none", "no broker is elected"];
}

function storesTile(s) {
  if (!fromLeader(s)) return unknown;
  if (s.verifier.divergent > 0) return ["bad", "diverged", counted(s.verifier.divergent, "difference")];
  if (zooKeeperAway(s)) return unread;
  return s.verifier.compared && !claimLost(s) ? ["good", "agree", "ZooKeeper and the log"] : ["", "unknown", "not compared"];
}

function lagTile(s) {
  if (!fromLeader(s)) return unknown;
  if (s.phase !== "dual-write" && zooKeeperAway(s)) return unread;
  return [s.lag > 0 ? "warn" : "good", number(s.lag), s.phase === "dual-write" ? "records not in ZooKeeper" : "changes not in the log"];
}

function partitionsTile({ partitions: p, leader_id }) {
  if (!p) return ["", "unknown", "not copied yet"];
  if (leader_id < 0) return ["", number(p.total), "their state is unknown"];
  const behind = `${number(p.under_replicated)} under-replicated`;
  if (p.offline > 0) return ["bad", `${number(p.offline)} offline`, `of ${number(p.total)}; ${behind}`];
  if (p.under_replicated > 0) return ["warn", `${number(p.under_replicated)} behind`, `under-replicated, of ${number(p.total)}`];
  return ["good", number(p.total), "all in sync"];
}

function rollbackTile({ rollback, phase, verifier, leader_id }) {
  if (!rollback.open) return ["", "closed", rollback.reason];
  if (phase !== "dual-write") return ["good", "open", "roll the flag off"];
  const obstacle = rollback.reason || (verifier.divergent > 0 && "after migrator repair") || (leader_id < 0 && "once there is a leader");
  return obstacle ? ["warn", "open", obstacle] : ["good", "open", "migrator rollback"];
}

function showTiles(s) {
  const tiles = { Controller: controllerTile, Stores: storesTile, Lag: lagTile, Partitions: partitionsTile, Rollback: rollbackTile };
  fill("tiles", ...Object.entries(tiles).map(([name, tile]) => {
    const [tone, value, gist] = tile(s);
    return element("div", tone, element("dt", "", name), element("dd", "", element("b", "", value), element("small", "", gist)));
  }));
}

function showProblems(s) {
  const warnings = s.warnings.map(sentence).filter((line) => !s.waiting.includes(line));
  if (s.failure) warnings.unshift("The last transition was given up: " + s.failure);
  $("warnings").hidden = !warnings.length;
  fill("warning-list", ...warnings.map((line) => element("li", "", line)));

  const { divergent, differences } = s.verifier;
  $("differences").hidden = !divergent;
  fill("difference-count", divergent > differences.length ? `the first ${differences.length} of ${number(divergent)}; “migrator verify” lists them all` : "");
  fill("difference-rows", ...differences.map((d) => element("tr", "",
    ...[d.path, d.resource + (d.field ? ", " + d.field : ""), d.zookeeper || "nothing", d.log || "nothing"].map((cell) => element("td", "", cell)))));
}

const card = (tone, name, badge, gist) => element("li", tone, element("span", "", badge), element("b", "", name), element("small", "", gist));

function showMembers(s) {
  // A standby cannot tell a broker without the flag from one that is stopped.
  const modeOf = (b) => (b.mode === "absent" && !fromLeader(s) ? ["", "not registered"] : modes[b.mode] ?? ["", b.mode]);
  fill("brokers", ...s.brokers.map((b) => {
    const [tone, mode] = modeOf(b), fenced = b.fenced && b.epoch >= 0;
    return card(fenced ? "bad" : tone, `broker ${b.id}`, fenced ? "fenced" : b.id === s.zookeeper_controller ? "controller" : "", mode);
  }));
  const [goal, words] = s.phase === "starting" || s.phase === "mirror" ? ["zookeeper", "have the migration flag"] : ["kraft", "in KRaft mode"];
  fill("broker-count", s.brokers.length ? `${s.brokers.filter((b) => b.mode === goal).length} of ${s.brokers.length} ${words}` : "none known");

  fill("voters", ...s.voters.map((v) => {
    const [tone, state] = v.id === s.leader_id ? ["good", "leader"] : v.up ? ["good", "up"] : fromLeader(s) ? ["bad", "down"] : ["", "unknown"];
    return card(tone, `node ${v.id}`, state, v.address);
  }));
  fill("log", s.metadata_version ? `offset ${number(s.end_offset)}, metadata version ${s.metadata_version}` : "");
}

function showContact(tone, pulse, title = "", advice = "") {
  $("pulse").className = "quiet " + tone;
  $("contact").className = tone;
  $("contact").hidden = !title;
  $("main").classList.toggle("stale", title !== "");
  fill("pulse", pulse);
  fill("contact-title", title);
  fill("contact-advice", advice);
}

let last, lastAt;

function show(s) {
  for (const part of [showPhases, showNext, showTiles, showProblems, showMembers]) part(s);
  [last, lastAt] = [s, new Date(Date.now() - 1000 * s.age_seconds)];
  fill("cluster", s.cluster_id);
  $("main").hidden = false;
  document.title = `${s.transition || s.phase} · kraftbridge`;
  if (s.age_seconds > staleSeconds) {
    showContact("warn", "Delayed", s.controller ? "The cluster is slow to answer." : `Node ${s.served_by} is busy.`, `What you see is ${Math.round(s.age_seconds)} seconds old.`);
  } else if (s.controller) {
    showContact("good", "Live, of Apache's controllers");
  } else {
    showContact("good", `Live from node ${s.node_id}` + (s.served_by === s.node_id ? "" : `, through node ${s.served_by}`));
  }
}

function showLoss() {
  document.title = "no contact · kraftbridge";
  if (!last) return showContact("bad", "No contact", "The node has given no status yet.", "Still trying.");
  const closing = last.transition === "handover" || last.phase === "handed-over";
  let advice = "Still trying; another node's page may work.";
  if (closing) advice = "The handover closes this port; “migrator status” carries on.";
  else if (last.next_command === "migrator handover" && !last.waiting.length) advice += " If the handover has run, this port is closed for good: use “migrator status”.";
  showContact(closing ? "note" : "bad", "No contact", `Lost contact with node ${last.served_by}.`, `What you see is from ${lastAt.toLocaleTimeString()}. ${advice}`);
}

async function poll() {
  try {
    const response = await fetch("status.json", { signal: AbortSignal.timeout(timeoutMillis) });
    if (!response.ok) throw new Error(response.statusText);
    show(await response.json());
  } catch {
    showLoss();
  }
  setTimeout(poll, pollMillis);
}

poll();
