// Shows a chart's values for the day under the pointer or the finger.
"use strict";

function readOut({ target, clientX }) {
  const picture = target.closest?.("svg[data-readout]");
  if (!picture) return;
  const box = picture.getBoundingClientRect();
  const scale = box.width / picture.viewBox.baseVal.width;
  const days = picture.dataset.readout.trim().split("\n");
  const distance = (day) => Math.abs(box.left + parseFloat(day) * scale - clientX);
  const nearest = days.reduce((best, day) => (distance(day) < distance(best) ? day : best));
  const caption = picture.parentElement.querySelector("figcaption");
  caption.textContent = nearest.slice(nearest.indexOf(" ") + 1);
  // The caption draws the cursor's line, so that a refresh of the picture does not remove it.
  caption.style.setProperty("--x", `${parseFloat(nearest) * scale}px`);
  caption.style.setProperty("--height", `${box.height}px`);
}

document.addEventListener("pointermove", readOut);
document.addEventListener("pointerdown", readOut);
