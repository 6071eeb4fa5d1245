// A tumour as SVG, seen from any side. It needs no WebGL, so it also prints and saves.
const COLOURS = { contour: "#0072b2", ellipsoid: "#e69f00", chord: "#1b2733" };
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
  return element;
}

function contoursOf(drawing) {
  const steps = Int8Array.from(atob(drawing.points), (letter) => letter.charCodeAt(0));
  let next = 0;
  const point = () => [0, 1, 2].map(() => steps[next++] * drawing.step);
  return drawing.counts.map((count) => Array.from({ length: count }, point));
}

function ellipse(centre, u, v) {
  return Array.from({ length: 60 }, (_, step) => {
    const angle = (step * Math.PI) / 30;
    return centre.map((value, axis) => value + u[axis] * Math.cos(angle) + v[axis] * Math.sin(angle));
  });
}

// The shadow of the ellipsoid on the screen, from the Cholesky factor of its projected shape.
function shadow({ centre, semiAxes }, right, down) {
  const [x, y] = [right, down].map((direction) => semiAxes.map((axis) => dot(axis, direction)));
  const width = Math.sqrt(dot(x, x));
  const slant = dot(x, y) / width;
  return ellipse([dot(centre, right), dot(centre, down)], [width, slant], [0, Math.sqrt(Math.max(dot(y, y) - slant ** 2, 0))]);
}

function wireframe({ centre, semiAxes: [long, u, v] }) {
  const scaled = (axis, factor) => axis.map((value) => value * factor);
  const rings = [-0.8, -0.45, 0, 0.45, 0.8].map((along) => {
    const radius = Math.sqrt(1 - along ** 2);
    return ellipse(centre.map((value, axis) => value + along * long[axis]), scaled(u, radius), scaled(v, radius));
  });
  return [...rings, ellipse(centre, long, u), ellipse(centre, long, v)];
}

// `right` and `down` are the unit vectors of the screen, in the frame of the slices.
function picture(drawing, right, down, { isLarge = false } = {}) {
  const contours = contoursOf(drawing);
  const reach = 1.12 * Math.max(...contours.map((contour) => Math.max(...contour.map((point) => Math.hypot(...point)))));
  const size = Math.min(Math.max(reach, drawing.semiAxes ? Math.hypot(...drawing.semiAxes[0]) + Math.hypot(...drawing.centre) : 0), 1.5 * reach);
  const svg = svgElement("svg", { viewBox: `${-size} ${-size} ${2 * size} ${2 * size}`, fill: "none", "stroke-linejoin": "round" });
  const flat = (points) => points.map((point) => [dot(point, right), dot(point, down)]);
  const unit = size / (isLarge ? 170 : 50);
  const add = (loops, colour, width, opacity = 1) => {
    const d = loops.map((loop) => `M${loop.map((point) => point.map((value) => value.toFixed(2))).join("L")}Z`).join("");
    svg.append(svgElement("path", { d, stroke: COLOURS[colour], "stroke-width": width, opacity }));
  };
  if (isLarge && drawing.semiAxes) add(wireframe(drawing).map(flat), "ellipsoid", 0.8 * unit, 0.55);
  const isEdgeOn = !isLarge && down[2] !== 0;
  add(contours.map(flat), "contour", isEdgeOn ? 0.72 * drawing.thickness : (isLarge ? 1.1 : 0.55) * unit, isEdgeOn ? 0.6 : 0.75);
  if (drawing.semiAxes) add([shadow(drawing, right, down)], "ellipsoid", 1.6 * unit);
  add([flat(drawing.chord)], "chord", 1.3 * unit);
  return svg;
}

function threeViews(drawing) {
  const names = drawing.isAxial ? ["axial", "coronal", "sagittal"] : ["in plane", "side", "other side"];
  return [[[1, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 0, -1]], [[0, 1, 0], [0, 0, -1]]].map(([right, down], index) => {
    const view = document.createElement("div");
    view.append(picture(drawing, right, down), names[index]);
    return view;
  });
}

function rotatable(box, drawing) {
  const [from, to] = drawing.chord;
  let [turn, tilt] = [Math.atan2(to[1] - from[1], to[0] - from[0]) + 0.3, 0.35];
  const move = (byTurn, byTilt) => {
    [turn, tilt] = [turn + byTurn, tilt + byTilt];
    const down = [Math.sin(turn) * Math.sin(tilt), -Math.cos(turn) * Math.sin(tilt), -Math.cos(tilt)];
    box.replaceChildren(picture(drawing, [Math.cos(turn), Math.sin(turn), 0], down, { isLarge: true }));
  };
  box.onpointerdown = (event) => box.setPointerCapture(event.pointerId);
  box.onpointermove = (event) => event.buttons && move(-event.movementX / 90, event.movementY / 90);
  box.onkeydown = (event) => {
    const step = { ArrowLeft: [0.15, 0], ArrowRight: [-0.15, 0], ArrowUp: [0, -0.15], ArrowDown: [0, 0.15] }[event.key];
    if (step) event.preventDefault(), move(...step);
  };
  move(0, 0);
}
