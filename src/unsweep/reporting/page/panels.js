// Draws the panels that unsweep.reporting describes as JSON. It knows nothing of the page around
// it: call Panels.show(element, panels). Colours come from CSS variables on the element.
"use strict";

const Panels = (() => {
  const MARGIN = { left: 58, right: 14, top: 8, bottom: 38 };
  const VIRIDIS = [
    [68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140],
    [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37],
  ];
  const PALETTES = { signal: VIRIDIS, mask: [[238, 242, 247], [234, 138, 60], [124, 45, 18]] };

  const bytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  const floats = (base64) => base64 && new Float32Array(bytes(base64).buffer);

  function bitmap(panel) {
    const stops = PALETTES[panel.colours];
    const pixels = new ImageData(panel.columns, panel.rows);
    bytes(panel.image).forEach((level, i) => {
      if (!level) return;
      const place = ((level - 1) / 254) * (stops.length - 1);
      const below = Math.min(Math.floor(place), stops.length - 2);
      for (let c = 0; c < 3; c++) {
        const [low, high] = [stops[below][c], stops[below + 1][c]];
        pixels.data[4 * i + c] = low + (high - low) * (place - below);
      }
      pixels.data[4 * i + 3] = 255;
    });
    const canvas = new OffscreenCanvas(panel.columns, panel.rows);
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  }

  const format = (value, step) => {
    const places = Math.min(12, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));
    const text = Math.abs(value) >= 1e6 ? value.toExponential(2) : value.toFixed(places);
    return text.replace(/^-(?=[0.]+$)/, "").replace(/^-/, "−");
  };

  // Round values, at least `spacing` pixels apart.
  function ticks({ low, high }, pixels, spacing) {
    const rough = (high - low) / Math.max(2, pixels / spacing);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    const first = Math.ceil(low / step - 1e-9);
    const count = Math.floor(high / step + 1e-9) - first + 1;
    return Array.from({ length: Math.min(count, 50) || 0 }, (_, i) => {
      const value = (first + i) * step;
      return [value, format(value, step)];
    });
  }

  function frameOf(canvas, { x_axis, y_axis }) {
    const width = canvas.clientWidth - MARGIN.left - MARGIN.right;
    const height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    const { left, top } = MARGIN;
    return {
      left, top, width, height, right: left + width, bottom: top + height,
      x: (v) => left + ((v - x_axis.low) / (x_axis.high - x_axis.low)) * width,
      y: (v) => top + ((y_axis.high - v) / (y_axis.high - y_axis.low)) * height,
    };
  }

  // A gap in the data lifts the pen.
  function stroke(pen, points) {
    pen.beginPath();
    let down = false;
    for (const [x, y] of points) {
      const finite = Number.isFinite(x + y);
      if (finite) pen[down ? "lineTo" : "moveTo"](x, y);
      down = finite;
    }
    pen.stroke();
  }

  const CONTENT = {
    image(pen, panel, frame, colour) {
      pen.fillStyle = colour("--line");
      pen.fillRect(frame.left, frame.top, frame.width, frame.height);
      const image = bitmap(panel);
      const edge = (turn) => Math.round(frame.left + (turn * frame.width) / panel.repeats);
      pen.imageSmoothingEnabled = panel.rows > frame.height || panel.columns > edge(1) - edge(0);
      for (let i = 0; i < panel.repeats; i++) {
        pen.drawImage(image, edge(i), frame.top, edge(i + 1) - edge(i), frame.height);
      }
    },
    steps(pen, panel, frame) {
      const y = floats(panel.y);
      const count = y.length * panel.repeats;
      const corner = (i, edge) => [frame.left + (edge * frame.width) / count, frame.y(y[i % y.length])];
      stroke(pen, Array.from({ length: 2 * count }, (_, k) => corner(k >> 1, (k + 1) >> 1)));
    },
    line(pen, panel, frame, colour) {
      const curve = (y) => stroke(pen, Array.from(floats(panel.x), (x, i) => [frame.x(x), frame.y(y[i])]));
      curve(floats(panel.y));
      if (!panel.model) return;
      pen.strokeStyle = colour("--accent");
      pen.setLineDash([6, 4]);
      curve(floats(panel.model));
    },
    points(pen, panel, frame) {
      const [y, snr] = [floats(panel.y), floats(panel.snr)];
      pen.lineWidth = 1;
      pen.globalAlpha = y.length > 300 ? 0.55 : 0.9;
      floats(panel.x).forEach((x, i) => {
        const radius = snr ? Math.min(13, Math.max(1.3, 3 * Math.log2(snr[i] / 4.5))) : 2.5;
        pen.beginPath();
        pen.arc(frame.x(x), frame.y(y[i]), radius || 1.3, 0, 2 * Math.PI);
        pen.stroke();
      });
      pen.globalAlpha = 1;
    },
  };

  function drawAxes(pen, panel, frame, colour) {
    pen.lineWidth = 1;
    pen.strokeStyle = pen.fillStyle = colour("--soft");
    pen.strokeRect(frame.left - 0.5, frame.top - 0.5, frame.width + 1, frame.height + 1);
    pen.textBaseline = "middle";
    pen.textAlign = "right";
    for (const [value, text] of ticks(panel.y_axis, frame.height, 26)) {
      const y = Math.round(frame.y(value)) + 0.5;
      stroke(pen, [[frame.left - 5, y], [frame.left, y]]);
      pen.fillText(text, frame.left - 7, y, 36);
    }
    pen.textAlign = "center";
    const widest = Math.max(...ticks(panel.x_axis, frame.width, 40).map(([, text]) => pen.measureText(text).width));
    for (const [value, text] of ticks(panel.x_axis, frame.width, Math.max(40, widest + 14))) {
      const x = Math.round(frame.x(value)) + 0.5;
      stroke(pen, [[x, frame.bottom], [x, frame.bottom + 5]]);
      pen.fillText(text, x, frame.bottom + 13);
    }
    pen.fillStyle = colour("--ink");
    pen.fillText(panel.x_axis.label, frame.left + frame.width / 2, frame.bottom + 30);
    pen.rotate(-Math.PI / 2);
    pen.fillText(panel.y_axis.label, -(frame.top + frame.height / 2), 8);
  }

  function draw(canvas, panel) {
    const frame = frameOf(canvas, panel);
    if (frame.width < 1 || frame.height < 1) return;
    const style = getComputedStyle(canvas);
    const colour = (name) => style.getPropertyValue(name);
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11.5px ${style.fontFamily}`;

    pen.save();
    pen.rect(frame.left, frame.top, frame.width, frame.height);
    pen.clip();
    pen.fillStyle = colour("--shade");
    for (const band of panel.bands ?? []) {
      const [a, b] = band.map(frame.x);
      pen.fillRect(Math.min(a, b), frame.top, Math.max(1, Math.abs(b - a)), frame.height);
    }
    pen.strokeStyle = colour("--data");
    pen.lineWidth = 1.25;
    pen.lineJoin = "round";
    CONTENT[panel.kind](pen, panel, frame, colour);
    pen.lineWidth = 1;
    for (const x of (panel.ticks ?? []).map(frame.x)) stroke(pen, [[x, frame.top], [x, frame.top + 9]]);
    pen.strokeStyle = pen.fillStyle = colour("--accent");
    pen.setLineDash([4, 3]);
    for (const x of (panel.rules ?? []).map(frame.x)) stroke(pen, [[x, frame.top], [x, frame.bottom]]);
    pen.font = `bold 12px ${style.fontFamily}`;
    for (const [x, y, text] of panel.labels ?? []) {
      const side = frame.x(x) > frame.right - 50 ? -1 : 1;
      pen.textAlign = side > 0 ? "left" : "right";
      pen.fillText(text, frame.x(x) + 10 * side, Math.max(frame.y(y) - 5, frame.top + 12));
    }
    pen.restore();
    drawAxes(pen, panel, frame, colour);
  }

  function underPointer(canvas, panel, event) {
    const frame = frameOf(canvas, panel);
    const read = ({ low, high }, offset, pixels) =>
      offset < 0 || offset > pixels
        ? null
        : format(low + ((high - low) * offset) / pixels, (high - low) / pixels);
    const x = read(panel.x_axis, event.offsetX - frame.left, frame.width);
    const y = read(panel.y_axis, frame.bottom - event.offsetY, frame.height);
    return x && y ? `${x}, ${y}` : "";
  }

  const shown = new Map();
  const resized = new ResizeObserver((changes) => {
    for (const { target } of changes) if (shown.has(target)) draw(target, shown.get(target));
  });
  const redraw = () => shown.forEach((panel, canvas) => draw(canvas, panel));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

  // Fill `element` with a <figure data-panel="NAME"> for each panel; CSS sets their sizes.
  function show(element, panels) {
    element.replaceChildren();
    for (const canvas of shown.keys()) {
      if (canvas.isConnected) continue;
      resized.unobserve(canvas);
      shown.delete(canvas);
    }
    for (const panel of panels) {
      const [figure, caption, readout, canvas] = ["figure", "figcaption", "output", "canvas"].map(
        (tag) => document.createElement(tag),
      );
      figure.dataset.panel = panel.name;
      caption.append(panel.title, readout);
      canvas.role = "img";
      canvas.ariaLabel = `${panel.title}: ${panel.y_axis.label} against ${panel.x_axis.label}`;
      canvas.onmousemove = (event) => (readout.textContent = underPointer(canvas, panel, event));
      canvas.onmouseleave = () => (readout.textContent = "");
      figure.append(caption, canvas);
      element.append(figure);
      shown.set(canvas, panel);
      resized.observe(canvas);
    }
  }

  return { show, redraw };
})();
