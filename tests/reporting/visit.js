// Uses the report as a person would, then replaces it with a record of what each step showed.
const seen = { errors: [], steps: {} };
addEventListener("error", (event) => seen.errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => seen.errors.push(event.blockedURI));
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const type = (text) => {
    all("#filter")[0].value = text;
    all("#filter")[0].dispatchEvent(new Event("input", { bubbles: true }));
  };
  // Only well inside the axes, so that the frame alone does not count as a drawing.
  const hasInk = (canvas) =>
    canvas.getContext("2d").getImageData(62, 12, canvas.width - 80, canvas.height - 54).data.some(Boolean);
  const steps = {
    opened() {},
    beam: () => press("b"),
    failed: () => all("#list tbody tr").at(-1).click(),
    stepped: () => ["b", "j", "ArrowDown", "k"].forEach(press),
    last: () => press("End"),
    sorted: () => all("#list th").find((th) => th.textContent === "DM").click(),
    filtered: () => type("dm > 100 1.FIL"),
    emptied: () => type("period<0.001"),
  };
  for (const [name, step] of Object.entries(steps)) {
    step();
    seen.steps[name] = {
      text: all("#detail")[0].textContent,
      footer: all("#shown")[0].textContent,
      rows: all("#list td:first-child").map((cell) => +cell.textContent),
      drawn: all("canvas").filter(hasInk).map((canvas) => canvas.parentElement.dataset.panel),
      images: all("img").length,
    };
  }
  const record = document.createElement("pre");
  record.textContent = JSON.stringify(seen);
  document.body.replaceChildren(record);
});
