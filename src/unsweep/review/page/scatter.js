// DM against period or time. A click picks a point, and a drag picks a box.
"use strict";

function Scatter(element, { onPoint, onBox }) {
  const [canvas, marker, box] = element.children;
  const MARGIN = { left: 52, right: 12, top: 4, bottom: 34 };
  const SCALES = {
    period_s: { to: Math.log10, from: (v) => 10 ** v, title: "Period (s)", least: 1e-7 },
    time_s: { to: (v) => v, from: (v) => v, title: "Time (s)", least: 1e-3 },
    dm: { to: Math.asinh, from: Math.sinh, title: "DM (pc cm⁻³)", least: 1e-3 },
  };
  let points, across, x, y, current, anchor;

  function axis(scale, values, start, end) {
    const extreme = (pick, first) => scale.to(values.reduce((a, b) => pick(a, b), first));
    let [low, high] = values.length ? [extreme(Math.min, Infinity), extreme(Math.max, -Infinity)] : [0, 1];
    const pad = Math.max(0.04 * (high - low), scale.least);
    [low, high] = [low - pad, high + pad];
    const pixel = (value) => start + ((scale.to(value) - low) / (high - low)) * (end - start);
    const value = (at) => scale.from(low + ((at - start) / (end - start)) * (high - low));
    return { pixel, value, title: scale.title, start, end };
  }

  // The roundest value in each stretch of an axis, which suits any scale and any zoom.
  function ticks({ value, pixel, start, end }, spacing) {
    const found = [];
    const count = Math.floor(Math.abs(end - start) / (spacing / 2));
    for (let i = 0; i < count; i++) {
      const [low, high] = [i, i + 1].map((edge) => value(start + ((end - start) * edge) / count));
      for (let k = -15; k < 36; k++) {
        const step = 10 ** -Math.ceil(k / 3) * [1, 5, 2][(k + 15) % 3];
        const round = +(Math.ceil(low / step) * step).toPrecision(12);
        if (round > high) continue;
        found.push({ round, rough: round ? step / Math.abs(round) : 2 });
        break;
      }
    }
    const kept = [];
    for (const { round } of found.sort((a, b) => b.rough - a.rough)) {
      if (kept.every((other) => Math.abs(pixel(other) - pixel(round)) > spacing)) kept.push(round);
    }
    return kept;
  }

  function colours() {
    const style = getComputedStyle(canvas);
    return ["--data", ...[1, 2, 3, 4, 5].map((code) => `--label${code}`)].map((name) => style.getPropertyValue(name));
  }

  function dot(pen, i, palette) {
    const size = (points.x.length > 3000 ? 2 : 3.5) + 2.5 * points.score[i];
    pen.fillStyle = palette[points.code[i]];
    pen.globalAlpha = points.code[i] ? 1 : 0.3 + 0.7 * points.score[i];
    pen.fillRect(x.pixel(points.x[i]) - size / 2, y.pixel(points.dm[i]) - size / 2, size, size);
  }

  function draw() {
    if (!points) return;
    const { clientWidth: width, clientHeight: height } = canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    x = axis(SCALES[across], points.x, MARGIN.left, width - MARGIN.right);
    y = axis(SCALES.dm, points.dm, height - MARGIN.bottom, MARGIN.top);
    const [pen, style, palette] = [canvas.getContext("2d"), getComputedStyle(canvas), colours()];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11.5px ${style.fontFamily}`;
    pen.strokeStyle = pen.fillStyle = style.getPropertyValue("--soft");
    pen.strokeRect(x.start - 0.5, y.end - 0.5, x.end - x.start + 1, y.start - y.end + 1);
    pen.textBaseline = "middle";
    pen.textAlign = "right";
    for (const tick of ticks(y, 24)) {
      pen.fillRect(x.start - 5, y.pixel(tick), 5, 1);
      pen.fillText(tick, x.start - 7, y.pixel(tick), 30);
    }
    pen.textAlign = "center";
    for (const tick of ticks(x, 70)) {
      pen.fillRect(x.pixel(tick), y.start, 1, 5);
      pen.fillText(tick, x.pixel(tick), y.start + 12);
    }
    pen.fillText(x.title, (x.start + x.end) / 2, y.start + 26);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(y.title, -(y.start + y.end) / 2, 9);
    pen.restore();
    points.x.forEach((_, i) => dot(pen, i, palette));
    mark(current);
  }

  function mark(row) {
    current = row;
    marker.hidden = !x || row?.[across] == null || row.dm == null;
    if (!marker.hidden) Object.assign(marker.style, { left: `${x.pixel(row[across])}px`, top: `${y.pixel(row.dm)}px` });
  }

  function recolour(rank, code) {
    const i = points?.rank.indexOf(rank) ?? -1;
    if (i < 0) return;
    points.code[i] = code;
    dot(canvas.getContext("2d"), i, colours());
  }

  const spans = ({ offsetX, offsetY }) => [[anchor[0], offsetX], [anchor[1], offsetY]].map((ends) => ends.sort((a, b) => a - b));
  canvas.onpointerdown = (event) => {
    if (!points) return;
    anchor = [event.offsetX, event.offsetY];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!anchor) return;
    const [[left, right], [top, bottom]] = spans(event);
    box.hidden = false;
    box.style.cssText = `left:${left}px;top:${top}px;width:${right - left}px;height:${bottom - top}px`;
  };
  canvas.onpointerup = (event) => {
    if (!anchor) return;
    const [[left, right], [top, bottom]] = spans(event);
    [anchor, box.hidden] = [null, true];
    if (right - left + bottom - top > 8) {
      return onBox(across, [x.value(left), x.value(right)], [y.value(bottom), y.value(top)]);
    }
    const misses = points.x.map((value, i) => Math.hypot(x.pixel(value) - left, y.pixel(points.dm[i]) - top));
    const least = misses.reduce((a, b) => Math.min(a, b), 10);
    if (least < 10) onPoint(points.rank[misses.lastIndexOf(least)]);
  };
  new ResizeObserver(draw).observe(canvas);

  function show(newPoints, newAcross) {
    [points, across] = [newPoints, newAcross];
    draw();
  }
  return { show, mark, recolour };
}
