// What the report shows of one candidate or beam. Text from files only ever becomes text nodes.
"use strict";

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const Format = {
  fixed: (places) => (value) => value?.toFixed(places) ?? "",
  digits: (count) => (value) => (value == null ? "" : String(+value.toPrecision(count))),
  ms: (seconds) => (seconds == null ? "" : (seconds * 1e3).toFixed(seconds < 0.1 ? 4 : seconds < 10 ? 2 : 0)),
  count: (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`,
};

const Views = (() => {
  const COLUMNS = {
    kind: { key: "kind", title: "Kind" },
    snr: { key: "snr", title: "S/N", format: Format.fixed(1) },
    dm: { key: "dm", title: "DM", hint: "pc cm⁻³", format: Format.fixed(1) },
    period: { key: "period_s", title: "P (ms)", format: Format.ms },
    time: { key: "time_s", title: "Time (s)", format: Format.fixed(2) },
  };

  function table(columns, rows) {
    const heading = ({ title, hint, format }) =>
      el("th", { className: format ? "number" : "", title: hint ?? "" }, title);
    const cell = ({ key, format }, row) =>
      el("td", { className: format ? "number" : key }, format ? format(row[key]) : row[key]);
    const body = rows.map((row) => el("tr", {}, columns.map((column) => cell(column, row))));
    return el("table", {}, el("thead", {}, el("tr", {}, columns.map(heading))), el("tbody", {}, body));
  }

  const facts = (pairs, className = "pairs") =>
    el("dl", { className }, pairs.map(([label, text]) => el("div", {}, el("dt", {}, label), el("dd", {}, text))));
  const note = (text, className = "note") => text && el("p", { className }, text);
  const card = (title, ...content) => el("section", { className: "card" }, el("h3", {}, title), ...content);
  const part = (shown, total) =>
    (shown < total ? `${shown} of ` : "") + total.toLocaleString("en");

  function plots({ panels = [], error }) {
    if (error) return note(`The plots could not be made: ${error}`, "warning");
    const element = el("div", { className: "panels" });
    Panels.show(element, panels);
    return element;
  }

  function command(text) {
    const code = el("code", {}, text);
    const button = el("button", {}, "Copy");
    button.onclick = async () => {
      getSelection().selectAllChildren(code);
      await navigator.clipboard?.writeText(text).then(() => (button.textContent = "Copied"));
    };
    return el("div", { className: "command" }, code, button);
  }

  function candidate(row, { limits, beams }) {
    const beam = row.in < beams.length ? el("a", { href: `#beam=${row.in + 1}` }, row.beam) : row.beam;
    const name = row.known_source || (row.kind === "burst" ? "Burst" : "Periodic source");
    const pairs = row.facts ?? Object.values(COLUMNS).slice(1).map((c) => [c.title, c.format(row[c.key])]);
    return [
      el("h2", {}, el("b", {}, `#${row.rank}`), ` ${name} `, el("small", {}, "in ", beam)),
      facts(pairs.filter(([label, text]) => text && label !== "Known source"), "tiles"),
      note(row.notes, "warning"),
      plots(row),
      row.panels?.length === 0 && note("No fold, cutout or events were kept for this candidate."),
      row.rank > limits.drawn && [
        note(`This page holds plots for the best ${limits.drawn} candidates. For this one, run in its folder:`),
        command(`unsweep plot . ${row.rank}`),
      ],
      row.prepfold && command(row.prepfold),
    ];
  }

  function timings(stages) {
    const longest = Math.max(...stages.map(([, seconds]) => seconds));
    const bar = (seconds) => el("i", { className: "bar", style: `width:${(60 * seconds) / longest}%` });
    return facts(stages.map(([stage, seconds]) => [stage, [bar(seconds), `${Format.fixed(2)(seconds)} s`]]));
  }

  function beam(row, { limits }) {
    const best = row.best && [", the best ", el("a", { href: `#rank=${row.best}` }, `#${row.best}`)];
    const found = row.cause == null ? [Format.count(row.count, "candidate"), best].flat() : "failed";
    const heading = el("h2", {}, `${row.name} `, el("small", {}, found));
    if (row.cause != null) return [heading, note(row.cause, "warning")];
    if (row.error) return [heading, plots(row)];
    if (!row.facts) {
      return [heading, note(`This page holds details of the ${limits.beamsDrawn} beams with the best ` +
        `candidates. Everything about this one is in ${row.folder}.`)];
    }
    const birdies = [
      { key: "centre", title: "Frequency (Hz)", format: Format.fixed(4) },
      { key: "width", title: "Width (Hz)", format: Format.digits(3) },
      { key: "centre", title: "P (ms)", format: (hz) => Format.ms(hz ? 1 / hz : null) },
    ];
    const scrolling = (content) => el("div", { className: "scroll" }, content);
    return [
      heading,
      facts(row.facts, "tiles"),
      row.problems.map((problem) => note(problem, "warning")),
      plots(row),
      el("div", { className: "cards" },
        row.coverage.length > 0 && card("What was covered", facts(row.coverage)),
        row.timings.length > 0 && card("Time taken", timings(row.timings)),
        row.birdieCount > 0 && card(`Birdies left out of the FFT (${part(row.birdies.length, row.birdieCount)})`,
          scrolling(table(birdies, row.birdies))),
        row.settings.length > 0 && card("Settings", scrolling(facts(row.settings)))),
      row.rejectedCount > 0 && card(`Rejected candidates (${part(row.rejected.length, row.rejectedCount)}), brightest first`,
        scrolling(table([...Object.values(COLUMNS), { key: "notes", title: "Reason" }], row.rejected))),
      note(`Everything about this beam is in ${row.folder}.`),
    ];
  }

  return { COLUMNS, table, note, candidate, beam };
})();
