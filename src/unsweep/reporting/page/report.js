// The report's two lists: sorting, filtering, stepping, and the address of what is shown.
"use strict";

(() => {
  const $ = (id) => document.getElementById(id);
  const data = JSON.parse($("data").textContent);
  const { totals, limits } = data;
  const PAGE_ROWS = 200; // rows join the table as they are scrolled to, which keeps it quick
  const FIELDS = {
    rank: "rank", score: "score", snr: "snr", dm: "dm",
    period: "period_s", time: "time_s", width: "width_s",
  };
  const used = (key) => data.candidates.some((row) => row[key] != null && row[key] !== "");
  const integer = Format.fixed(0);

  const lists = {
    rank: {
      title: "Candidates",
      rows: data.candidates,
      total: totals.candidates,
      view: Views.candidate,
      columns: [
        { key: "rank", title: "#", format: integer },
        { key: "score", title: "Score", format: Format.fixed(2) },
        ...Object.values(Views.COLUMNS).filter(({ key }) => used(key)),
        ...(used("known_source") ? [{ key: "known_source", title: "Known" }] : []),
        ...(totals.beams > 1 ? [{ key: "beam", title: "Beam" }] : []),
      ],
    },
    beam: {
      title: "Beams",
      rows: [...data.beams, ...data.failed],
      total: totals.beams + totals.failed,
      view: Views.beam,
      columns: [
        { key: "name", title: "Beam" },
        { key: "count", title: "Candidates", format: integer },
        { key: "best", title: "Best rank", format: integer },
        { key: "state", title: "State" },
      ],
    },
  };
  for (const [key, list] of Object.entries(lists)) {
    list.rows.forEach((row, index) => (row.id = index + 1));
    Object.assign(list, { key, sort: null, descending: false, filter: "", selected: list.rows[0] });
    list.tab = el("button", { onclick: () => open(list) }, list.title, el("b", {}, list.total.toLocaleString("en")));
  }
  for (const row of lists.beam.rows) row.state = row.cause != null ? "failed" : row.problems?.length ? "problems" : "";
  let list; // the one on show
  let visible = [];
  let body;

  // Every word must hold: "dm>100" compares a number, and anything else is looked for as text.
  function matcher(text) {
    const tests = text.toLowerCase().replace(/\s*([<>]=?)\s*/g, "$1").split(/,?\s+/).map((word) => {
      const [, name, sign, equal, limit] = word.match(/^(\w+?)(?:_s)?([<>])(=?)(.*)$/) ?? [];
      if (!Object.hasOwn(FIELDS, name)) {
        return (row) => Object.entries(row).some(
          ([key, value]) => key !== "prepfold" && typeof value === "string" && value.toLowerCase().includes(word));
      }
      return (row) => {
        const value = row[FIELDS[name]] ?? NaN;
        return !limit || (sign === "<" ? value < +limit : value > +limit) || (equal && value === +limit);
      };
    });
    if (list === lists.rank) {
      if ($("kind").value) tests.push((row) => row.kind === $("kind").value);
      if ($("promising").checked) tests.push((row) => row.score >= limits.lookScore);
    }
    return (row) => tests.every((test) => test(row));
  }

  function compare(a, b) {
    const [x, y] = [a[list.sort], b[list.sort]];
    const [noX, noY] = [x == null || x === "", y == null || y === ""];
    if (noX || noY) return noX - noY;
    return (x < y ? -1 : x > y ? 1 : 0) * (list.descending ? -1 : 1);
  }

  function sortBy(key) {
    list.descending = list.sort === key ? !list.descending : ["score", "snr", "count"].includes(key);
    list.sort = key;
    fill();
    select(visible[0]);
  }

  function extend(count) {
    const rows = visible.slice(body.rows.length, count);
    [...Views.table(list.columns, rows).tBodies[0].rows].forEach((line, i) => {
      line.onclick = () => select(rows[i]);
      line.classList.toggle("promising", rows[i].score >= limits.lookScore);
      line.classList.toggle("failed", rows[i].cause != null);
      line.title = rows[i].beam ?? rows[i].name;
      body.append(line);
    });
  }

  function fill() {
    visible = list.rows.filter(matcher(list.filter));
    if (list.sort) visible.sort(compare);
    const table = Views.table(list.columns, []);
    list.columns.forEach(({ key }, i) => {
      const heading = table.tHead.rows[0].cells[i];
      heading.replaceChildren(el("button", {}, heading.textContent));
      heading.onclick = () => sortBy(key);
      if (key === list.sort) heading.ariaSort = list.descending ? "descending" : "ascending";
    });
    body = table.tBodies[0];
    $("list").replaceChildren(table);
    $("list").scrollTop = 0;
    extend(PAGE_ROWS);
    const cut = list.rows.length < list.total;
    $("shown").textContent = `${visible.length.toLocaleString("en")} of ${list.total.toLocaleString("en")}` +
      (cut ? `. This page lists only the best; the run's folder has them all.` : "");
  }

  function select(row) {
    body.querySelector(".selected")?.classList.remove("selected");
    if (!row) {
      const nothing = list.rows.length ? "Nothing matches the filter." : `This run has no ${list.title.toLowerCase()}.`;
      return $("detail").replaceChildren(Views.note(nothing));
    }
    list.selected = row;
    const index = visible.indexOf(row);
    extend(Math.max(body.rows.length, index + 20));
    body.rows[index].classList.add("selected");
    body.rows[index].scrollIntoView({ block: "nearest" });
    $("detail").replaceChildren(...list.view(row, data).flat().filter(Boolean));
    $("detail").scrollTop = 0;
    Panels.redraw();
    // Browsers limit how often the address may change, and a held key would pass that limit.
    clearTimeout(select.timer);
    select.timer = setTimeout(() => history.replaceState(null, "", `#${list.key}=${row.id}`), 200);
  }

  const reselect = () => select(visible.includes(list.selected) ? list.selected : visible[0]);

  function open(wanted, row) {
    list = wanted;
    if (row && !matcher(list.filter)(row)) {
      list.filter = "";
      if (list === lists.rank) [$("kind").value, $("promising").checked] = ["", false];
    }
    list.selected = row ?? list.selected;
    for (const other of Object.values(lists)) other.tab.ariaCurrent = other === list;
    $("filter").value = list.filter;
    $("filter").placeholder = list === lists.rank ? "Filter: dm>100 period<0.03" : "Filter by name";
    $("kind").hidden = $("promising-label").hidden = list !== lists.rank;
    fill();
    reselect();
  }

  function follow() {
    const [, key, id] = location.hash.match(/^#(rank|beam)=(\d+)$/) ?? [];
    const wanted = lists[key] ?? (totals.candidates ? lists.rank : lists.beam);
    open(wanted, wanted.rows[id - 1]);
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target === $("kind")) return;
    const typing = event.target === $("filter");
    if (typing && ["Enter", "Escape"].includes(event.key)) return $("filter").blur();
    if (typing && !["ArrowDown", "ArrowUp"].includes(event.key)) return;
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, Home: -Infinity, End: Infinity }[event.key];
    if (step) {
      select(visible[Math.max(0, Math.min(visible.length - 1, visible.indexOf(list.selected) + step))]);
    } else if (event.key === "b") {
      if (list === lists.rank) open(lists.beam, data.beams[list.selected?.in]);
      else open(lists.rank);
    } else if (event.key === "/") {
      $("filter").select();
    } else return;
    event.preventDefault();
  }

  const troubled = data.beams.filter((beam) => beam.problems?.length);
  const alert = (text, index) => el("a", { className: "alert", href: `#beam=${index + 1}` }, text);
  $("summary").append(
    `${Format.count(totals.promising, "candidate")} with a score of ${limits.lookScore} or more`,
    troubled.length ? alert("File problems", data.beams.indexOf(troubled[0])) : "",
    totals.failed ? alert(`${Format.count(totals.failed, "beam")} failed`, data.beams.length) : "",
  );
  document.body.classList.toggle("survey", totals.beams > 1);
  $("tabs").append(lists.rank.tab, lists.beam.tab);
  $("filters").oninput = () => {
    list.filter = $("filter").value;
    fill();
    reselect();
  };
  $("list").onscroll = ({ target }) => {
    if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) extend(body.rows.length + PAGE_ROWS);
  };
  addEventListener("keydown", onKey);
  addEventListener("hashchange", follow);
  follow();
})();
