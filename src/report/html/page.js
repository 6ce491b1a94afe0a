"use strict";
// Shows the values of whatever lies nearest to the pointer or the finger.
const REACH = 32;
const tip = document.getElementById("tip");
const ring = document.getElementById("ring");
const spotsOf = new Map();

function nearest(chart, x, y) {
  if (!spotsOf.has(chart)) spotsOf.set(chart, JSON.parse(chart.dataset.spots));
  let best = null;
  let least = REACH;
  for (const spot of spotsOf.get(chart)) {
    const [left, top, right, bottom] = spot;
    const distance = Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
    if (distance <= least) [best, least] = [spot, distance];
  }
  return best;
}

function show(event) {
  tip.hidden = ring.hidden = true;
  const chart = event.target.closest?.(".chart");
  if (!chart) return;
  const svg = chart.querySelector("svg");
  const box = svg.getBoundingClientRect();
  const zoom = box.width / svg.viewBox.baseVal.width;
  const spot = nearest(chart, (event.clientX - box.left) / zoom, (event.clientY - box.top) / zoom);
  if (!spot) return;

  const [left, top, right, bottom] = spot.slice(0, 4).map((length) => length * zoom);
  const margin = top === bottom ? 8 : 3;
  ring.style.left = `${scrollX + box.left + left - margin}px`;
  ring.style.top = `${scrollY + box.top + top - margin}px`;
  ring.style.width = `${right - left + 2 * margin}px`;
  ring.style.height = `${bottom - top + 2 * margin}px`;
  tip.textContent = spot[4];
  tip.hidden = ring.hidden = false;

  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  const above = box.top + top - tip.offsetHeight - 14;
  tip.style.left = `${scrollX + Math.max(8, Math.min(event.clientX - tip.offsetWidth / 2, room))}px`;
  tip.style.top = `${scrollY + (above > 0 ? above : box.top + bottom + 14)}px`;
}

document.addEventListener("pointermove", show);
document.addEventListener("pointerdown", show);
