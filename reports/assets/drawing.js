// A tumour as SVG, seen from any side. It needs no WebGL, so it also prints and saves.
// Lengths are in mm, in the frame of the slices. A loop is a closed list of points.
// A view has the screen's two unit vectors in that frame: `right` and `down`.
const COLOURS = { contour: "#0072b2", ellipsoid: "#e69f00", chord: "#1b2733" };

const ELLIPSE_POINTS = 60;
const RING_POSITIONS = [-0.8, -0.45, 0, 0.45, 0.8]; // along the ellipsoid's longest semi-axis

const MARGIN_FACTOR = 1.12; // leaves room around the contours
const MAX_ZOOM_OUT = 1.5; // an ellipsoid that needs more room than this is cut off

// Half the width of a picture on the screen, roughly. Lines are drawn in these pixels.
const LARGE_RADIUS_PX = 170;
const SMALL_RADIUS_PX = 50;
const SLAB_SHARE = 0.72; // seen from the side, a slice is drawn with this share of its thickness

const FIXED_VIEWS = [
  { axialName: "axial", otherName: "in plane", right: [1, 0, 0], down: [0, 1, 0] },
  { axialName: "coronal", otherName: "side", right: [1, 0, 0], down: [0, 0, -1] },
  { axialName: "sagittal", otherName: "other side", right: [0, 1, 0], down: [0, 0, -1] },
];

// Angles in radians. `turn` is about the slices' normal, and `tilt` is about the screen's horizontal.
const FIRST_TURN = 0.3; // away from the view in which the largest diameter is longest
const FIRST_TILT = 0.35;
const KEY_STEP = 0.15;
const DRAG_PX_PER_RADIAN = 90;
const ARROW_KEYS = {
  ArrowLeft: { turn: KEY_STEP, tilt: 0 },
  ArrowRight: { turn: -KEY_STEP, tilt: 0 },
  ArrowUp: { turn: 0, tilt: -KEY_STEP },
  ArrowDown: { turn: 0, tilt: KEY_STEP },
};

function dot(a, b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

function scaled(vector, factor) {
  return vector.map((value) => value * factor);
}

// Give a point's place on the screen.
function project(point, view) {
  return [dot(point, view.right), dot(point, view.down)];
}

function projectLoops(loops, view) {
  return loops.map((loop) => loop.map((point) => project(point, view)));
}

// Decode the contours. Each coordinate is one signed byte in base64, which counts steps of `drawing.step` mm.
function contoursOf(drawing) {
  const steps = Int8Array.from(atob(drawing.points), (letter) => letter.charCodeAt(0));
  const contours = [];
  let position = 0;
  for (const count of drawing.counts) {
    const contour = [];
    while (contour.length < count) {
      const point = [steps[position], steps[position + 1], steps[position + 2]];
      contour.push(scaled(point, drawing.step));
      position += 3;
    }
    contours.push(contour);
  }
  return contours;
}

// Make the loop centre + u cos(angle) + v sin(angle), in two or three dimensions.
function ellipse(centre, u, v) {
  const loop = [];
  for (let index = 0; index < ELLIPSE_POINTS; index++) {
    const angle = (2 * Math.PI * index) / ELLIPSE_POINTS;
    loop.push(centre.map((value, axis) => value + u[axis] * Math.cos(angle) + v[axis] * Math.sin(angle)));
  }
  return loop;
}

// Make the loop around the ellipsoid's shadow on the screen, from the Cholesky factor of its projected shape.
function shadow(drawing, view) {
  const rightward = drawing.semiAxes.map((semiAxis) => dot(semiAxis, view.right));
  const downward = drawing.semiAxes.map((semiAxis) => dot(semiAxis, view.down));
  const halfWidth = Math.sqrt(dot(rightward, rightward));
  const slant = dot(rightward, downward) / halfWidth;
  const halfHeightAtCentre = Math.sqrt(Math.max(dot(downward, downward) - slant ** 2, 0));
  return ellipse(project(drawing.centre, view), [halfWidth, slant], [0, halfHeightAtCentre]);
}

// Make loops on the ellipsoid: rings around its longest axis, and two loops through the ends of that axis.
function wireframe(drawing) {
  const [longest, middle, shortest] = drawing.semiAxes;
  const rings = RING_POSITIONS.map((position) => {
    const centre = drawing.centre.map((value, axis) => value + position * longest[axis]);
    const radius = Math.sqrt(1 - position ** 2);
    return ellipse(centre, scaled(middle, radius), scaled(shortest, radius));
  });
  return [...rings, ellipse(drawing.centre, longest, middle), ellipse(drawing.centre, longest, shortest)];
}

// Give half the width of a picture that holds the tumour from every side.
function pictureRadiusMm(drawing, contours) {
  let farthestMm = 0;
  for (const point of contours.flat()) farthestMm = Math.max(farthestMm, Math.hypot(...point));
  const contoursMm = MARGIN_FACTOR * farthestMm;
  if (!drawing.semiAxes) return contoursMm;
  const ellipsoidMm = Math.hypot(...drawing.semiAxes[0]) + Math.hypot(...drawing.centre);
  return Math.min(Math.max(contoursMm, ellipsoidMm), MAX_ZOOM_OUT * contoursMm);
}

function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// Make one SVG path of loops that are already projected.
function svgPath(loops, { colour, widthMm, opacity = 1 }) {
  let commands = "";
  for (const loop of loops) {
    const corners = loop.map(([x, y]) => `${x.toFixed(2)},${y.toFixed(2)}`);
    commands += `M${corners.join("L")}Z`;
  }
  return svgElement("path", { d: commands, stroke: colour, "stroke-width": widthMm, opacity });
}

function contourStyle(drawing, view, isLarge, mmPerPx) {
  const colour = COLOURS.contour;
  if (isLarge) return { colour, widthMm: 1.1 * mmPerPx, opacity: 0.75 };
  const isFromTheSide = view.down[2] !== 0;
  if (isFromTheSide) return { colour, widthMm: SLAB_SHARE * drawing.thickness, opacity: 0.6 };
  return { colour, widthMm: 0.55 * mmPerPx, opacity: 0.75 };
}

// Draw the contours, the ellipsoid if there is one, and the largest diameter. Return the SVG element.
function picture(drawing, view, { isLarge = false } = {}) {
  const contours = contoursOf(drawing);
  const radiusMm = pictureRadiusMm(drawing, contours);
  const radiusPx = isLarge ? LARGE_RADIUS_PX : SMALL_RADIUS_PX;
  const mmPerPx = radiusMm / radiusPx;
  const viewBox = `${-radiusMm} ${-radiusMm} ${2 * radiusMm} ${2 * radiusMm}`;
  const svg = svgElement("svg", { viewBox, fill: "none", "stroke-linejoin": "round" });

  if (isLarge && drawing.semiAxes) {
    const style = { colour: COLOURS.ellipsoid, widthMm: 0.8 * mmPerPx, opacity: 0.55 };
    svg.append(svgPath(projectLoops(wireframe(drawing), view), style));
  }
  svg.append(svgPath(projectLoops(contours, view), contourStyle(drawing, view, isLarge, mmPerPx)));
  if (drawing.semiAxes) {
    svg.append(svgPath([shadow(drawing, view)], { colour: COLOURS.ellipsoid, widthMm: 1.6 * mmPerPx }));
  }
  svg.append(svgPath(projectLoops([drawing.chord], view), { colour: COLOURS.chord, widthMm: 1.3 * mmPerPx }));
  return svg;
}

// Make the three small pictures of a card, each with its name.
function threeViews(drawing) {
  return FIXED_VIEWS.map((view) => {
    const name = drawing.isAxial ? view.axialName : view.otherName;
    const element = document.createElement("div");
    element.append(picture(drawing, view), name);
    return element;
  });
}

// Fill a box with a large picture that turns when it is dragged, or with the arrow keys.
function showRotatable(box, drawing) {
  const [start, end] = drawing.chord;
  let turn = Math.atan2(end[1] - start[1], end[0] - start[0]) + FIRST_TURN;
  let tilt = FIRST_TILT;

  function redraw() {
    const right = [Math.cos(turn), Math.sin(turn), 0];
    const down = [Math.sin(turn) * Math.sin(tilt), -Math.cos(turn) * Math.sin(tilt), -Math.cos(tilt)];
    box.replaceChildren(picture(drawing, { right, down }, { isLarge: true }));
  }

  box.onpointerdown = (event) => box.setPointerCapture(event.pointerId);
  box.onpointermove = (event) => {
    if (!event.buttons) return;
    turn -= event.movementX / DRAG_PX_PER_RADIAN;
    tilt += event.movementY / DRAG_PX_PER_RADIAN;
    redraw();
  };
  box.onkeydown = (event) => {
    const step = ARROW_KEYS[event.key];
    if (!step) return;
    event.preventDefault();
    turn += step.turn;
    tilt += step.tilt;
    redraw();
  };
  redraw();
}
