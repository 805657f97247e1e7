// The review page. The server holds the list; this holds one page of it, and the next few plots.
"use strict";

(() => {
  const $ = (id) => document.getElementById(id);
  const { edition, labels, who, pageRows, lookScore } = JSON.parse($("data").textContent);
  const token = new URLSearchParams(location.search).get("token");
  const address = new URLSearchParams(location.hash.slice(1));
  const number = (value) => value.toLocaleString("en");
  const codeOf = (label) => labels.indexOf(label) + 1;

  const order = { sort: address.get("sort") ?? "", descending: address.has("descending") };
  let list; // the server's answer to "select"
  let page = { start: -1, rows: [] };
  let place = 0;
  let changes = []; // when the address was last rewritten
  let current; // the row on show
  const views = new Map();
  const wider = []; // the filters that boxes in the scatter plot have narrowed

  async function ask(name, body) {
    const response = await fetch(`/api/${name}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ edition, list: list?.list, ...body }),
    }).catch(() => Promise.reject(new Error("the server does not answer; start unsweep review again")));
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    return answer;
  }

  function complain(error) {
    $("trouble").hidden = false;
    $("trouble").textContent = `Not done: ${error.message}.`;
  }

  // One thing at a time, so that quick keys reach the rows they were meant for. After a failure
  // those rows are not the ones on show, so the keys that were waiting are dropped.
  let queue = Promise.resolve();
  let [waiting, failures] = [0, 0];
  function act(action, regardless = false) {
    const before = failures;
    document.body.ariaBusy = ++waiting > 0;
    queue = queue
      .then(async () => {
        if (failures !== before && !regardless) return;
        await action();
        $("trouble").hidden = true;
      })
      .catch((error) => (failures++, complain(error)))
      .finally(() => (document.body.ariaBusy = --waiting > 0));
  }
  const say = (text) => ($("status").textContent = text);

  function columns() {
    const { kind, ...measured } = Views.COLUMNS;
    const used = ({ key }) => page.rows.some((row) => row[key] != null && row[key] !== "");
    return [
      { key: "rank", title: "#", hint: "The rank in candidates.csv", format: Format.fixed(0) },
      { key: "score", title: "Score", format: Format.fixed(2) },
      ...(list.retrained ? [{ key: "retrained", title: "Retrained", format: Format.fixed(2) }] : []),
      { key: "label", title: "Label" },
      ...[kind, ...Object.values(measured), { key: "known_source", title: "Known" }, { key: "beam", title: "Beam" }].filter(used),
    ];
  }

  function sortBy(key) {
    order.descending = order.sort === key ? !order.descending : ["score", "retrained", "snr"].includes(key);
    order.sort = key;
    return select();
  }

  function paint(line, row) {
    line.dataset.code = codeOf(row.label);
    line.querySelector(".label").textContent = row.label;
  }

  async function load(start) {
    page = { start, rows: (await ask("page", { start })).rows };
    const shown = columns();
    const table = Views.table(shown, page.rows);
    shown.forEach(({ key }, i) => {
      const heading = table.tHead.rows[0].cells[i];
      heading.replaceChildren(el("button", {}, heading.textContent));
      heading.onclick = () => act(() => sortBy(key));
      if (key === order.sort) heading.ariaSort = order.descending ? "descending" : "ascending";
    });
    page.lines = [...table.tBodies[0].rows];
    page.rows.forEach((row, i) => {
      Object.assign(page.lines[i], { onclick: () => act(() => go(start + i)), title: row.beam });
      page.lines[i].classList.toggle("promising", (row.retrained ?? row.score) >= lookScore);
      paint(page.lines[i], row);
    });
    $("list").replaceChildren(table);
    $("shown").textContent = `${number(Math.min(start + 1, list.total))}–${number(start + page.rows.length)} of ${number(list.total)}`;
  }

  function viewOf(rank) {
    if (!views.has(rank)) {
      views.set(rank, ask("candidate", { rank }));
      views.get(rank).catch(() => views.delete(rank));
      if (views.size > 50) views.delete(views.keys().next().value);
    }
    return views.get(rank);
  }

  function neighbours({ sources, note }) {
    const ratio = Format.fixed(4);
    return !sources ? Views.note(note) : el("section", { className: "card" }, el("h3", {}, "Known pulsars nearby"), Views.table([
      { key: "name", title: "Name" },
      { key: "apart_deg", title: "Distance (°)", format: Format.fixed(2) },
      Views.COLUMNS.dm,
      Views.COLUMNS.period,
      { key: "ratio", title: "P / its P", format: ratio },
      { key: "inverse", title: "Its P / P", format: ratio },
    ], sources));
  }

  function detail(view) {
    const facts = view.facts && [...view.facts, ["Retrained score", view.retrained?.toFixed(3)], ["Pointing", view.source_name]];
    const parts = Views.candidate({ ...view, facts }, { limits: { drawn: Infinity }, beams: [] });
    if (view.label) {
      const [author, when] = view.author;
      const verdict = el("small", { className: "verdict" }, `${view.label}, by ${author}, ${new Date(when).toLocaleString()}`);
      verdict.dataset.code = codeOf(view.label);
      parts[0].append(verdict);
    }
    return [...parts, view.nearby && neighbours(view.nearby)].flat().filter(Boolean);
  }

  async function go(wanted) {
    const target = Math.max(0, Math.min(list.total - 1, wanted));
    const start = target - (target % pageRows);
    current = null; // Nothing can be labelled unless it is on show.
    if (start !== page.start) await load(start);
    const row = page.rows[target - start];
    const parts = row ? detail(await viewOf(row.rank)) : [Views.note("No candidate is in this list.")];
    [place, current] = [target, row];
    $("list").querySelector(".selected")?.classList.remove("selected");
    page.lines[place - start]?.classList.add("selected");
    $("detail").replaceChildren(...parts);
    page.lines[place - start]?.scrollIntoView({ block: "nearest" });
    Panels.redraw();
    scatter.mark(row);
    const later = page.rows.slice(place - start + 1);
    for (const next of [later[0], ...later.filter(({ label }) => !label).slice(0, 2)]) if (next) viewOf(next.rank);
    // Browsers limit how often the address may change, and a held key would pass that limit.
    clearTimeout(go.timer);
    changes = changes.filter((time) => time > performance.now() - 30000);
    if (changes.length < 50) remember();
    else go.timer = setTimeout(remember, 700);
  }

  function remember() {
    changes.push(performance.now());
    const state = { rank: current?.rank, filter: $("filter").value, label: $("having").value, ...order };
    history.replaceState(null, "", `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`);
  }

  const revising = () => labels.includes($("having").value);
  function count({ counts, left }) {
    labels.forEach((label, i) => ($("labels").children[i].lastChild.textContent = number(counts[label])));
    const many = revising() ? `these ${number(list.total)}` : `${number(left)} unlabelled`;
    $("bulk").options[0].text = `Label ${many} as…`;
    $("bulk").disabled = !(revising() ? list.total : left);
  }

  async function plot() {
    const [asked, across] = [list, $("across").value];
    const points = await ask("scatter", { across });
    if (asked !== list) return;
    scatter.show(points, across);
    $("unplaced").textContent = points.unplaced ? `${number(points.unplaced)} have no ${across.slice(0, -2)}.` : "";
  }

  // Show the list afresh, at `rank` if it has that; null asks for its first unlabelled row.
  async function show(rank, otherwise = 0) {
    page.start = -1;
    views.clear();
    await go((rank === undefined ? null : (await ask("find", { rank })).place) ?? otherwise);
    plot().catch(complain);
  }

  async function select(rank) {
    list = await ask("select", { text: $("filter").value, label: $("having").value, ...order });
    count(list);
    await show(rank);
    remember();
  }

  async function label(name) {
    if (!current) throw new Error("no candidate is on show");
    const row = current;
    const answer = await ask("label", { place, label: name });
    row.label = name;
    views.delete(row.rank);
    paint(page.lines[place - page.start], row);
    scatter.recolour(row.rank, codeOf(name));
    count(answer);
    say(`Saved: #${row.rank} is ${name ?? "unlabelled"}` + (answer.next < list.total ? "" : ". End of the list"));
    await go(name ? answer.next : place);
  }

  async function labelAll(name) {
    const answer = await ask("label_all", { label: name, only: $("having").value });
    count(answer);
    say(`Saved: ${Format.count(answer.changed, "candidate")} as ${name}`);
    await show(undefined, place);
  }

  async function undo() {
    const answer = await ask("undo");
    count(answer);
    say(`Undone: ${answer.changed === 1 ? `#${answer.ranks[0]}` : `${number(answer.changed)} candidates of this run`}`);
    await show(answer.ranks[0], place);
  }

  // Labelling can go on meanwhile, but the list must not move under a key that is coming down.
  async function retrain() {
    const started = Date.now();
    let state = await ask("retrain");
    while (state.running) {
      $("retrain").textContent = `Retraining ${Math.round(100 * state.share)}%`;
      await new Promise((resume) => setTimeout(resume, 150));
      state = await ask("retraining");
    }
    if (state.error) throw new Error(state.error);
    Object.assign(order, { sort: "", descending: false });
    act(async () => {
      await select(lastKey > started ? current?.rank : null);
      say(`Retrained and reordered. For --model: ${state.ranker}`);
    });
  }

  function narrow(across, [left, right], [bottom, top]) {
    const within = (name, low, high) => {
      const places = Math.min(15, Math.max(0, 3 - Math.floor(Math.log10(Math.min(high - low, Math.abs(low) || 1) || 1))));
      return `${name}>${low.toFixed(places)} ${name}<${high.toFixed(places)}`;
    };
    wider.push($("filter").value);
    $("filter").value = `${wider[0]} ${within(across.slice(0, -2), left, right)} ${within("dm", bottom, top)}`.trim();
    return select();
  }

  function widen() {
    $("filter").value = wider.pop() ?? "";
    return select(current?.rank);
  }

  const scatter = Scatter($("scatter"), {
    onPoint: (rank) => act(async () => go((await ask("find", { rank })).place ?? place)),
    onBox: (...box) => act(() => narrow(...box)),
  });

  const STEPS = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: pageRows, PageUp: -pageRows, Home: -Infinity, End: Infinity };
  let lastKey = 0;
  function onKey(event) {
    const { key, target, repeat } = event;
    if (target === $("filter")) return ["Enter", "Escape"].includes(key) && (event.preventDefault(), target.blur());
    const control = event.ctrlKey || event.metaKey;
    if (event.altKey || (control && key !== "z") || target.tagName === "SELECT") return;
    lastKey = Date.now();
    // A held key must not label, or undo, what nobody has looked at.
    if (Object.hasOwn(STEPS, key)) (repeat && waiting) || act(() => go(place + STEPS[key]));
    else if (/^[0-5]$/.test(key)) repeat || act(() => label(labels[key - 1] ?? null));
    else if (key === "u" || (control && key === "z")) repeat || act(undo);
    else if (key === "Escape") act(widen);
    else if (key === "/") $("filter").select();
    else return;
    event.preventDefault();
  }

  labels.forEach((name, i) => {
    const button = el("button", { onclick: () => act(() => label(name)), title: `As ${who}` }, el("kbd", {}, i + 1), ` ${name}`, el("b", {}));
    button.dataset.code = i + 1;
    $("labels").append(button);
    $("bulk").append(el("option", {}, name));
  });
  $("having").append(...["unlabelled", ...labels].map((name) => el("option", {}, name)));
  $("having").value = address.get("label") ?? "";
  $("filter").value = address.get("filter") ?? "";
  $("export").href = `/api/labels.csv?${new URLSearchParams({ token })}`;

  let typed = 0;
  $("filter").oninput = () => {
    const mine = ++typed;
    wider.length = 0;
    act(() => mine === typed && select(), true);
  };
  $("having").onchange = () => act(select);
  $("across").onchange = () => act(plot);
  $("bulk").onchange = ({ target }) => {
    const name = target.value;
    target.value = "";
    if (confirm(target.options[0].text.replace("…", ` ${name}?`))) act(() => labelAll(name));
  };
  // Give the keys back to the list.
  addEventListener("change", ({ target }) => target.tagName === "SELECT" && target.blur());
  $("undo").onclick = () => act(undo);
  $("earlier").onclick = () => act(() => go(page.start - pageRows));
  $("later").onclick = () => act(() => go(page.start + pageRows));
  $("retrain").onclick = async ({ target }) => {
    target.blur();
    target.disabled = true;
    await queue.then(retrain).catch(complain);
    Object.assign(target, { disabled: false, textContent: "Retrain" });
  };
  addEventListener("keydown", onKey);
  if (order.sort === "retrained") Object.assign(order, { sort: "", descending: false });
  act(() => select(+address.get("rank") || null));
})();
