// A scene as SVG, seen from any side. It needs no WebGL, so it also prints and saves.
// A view has the screen's two unit vectors in the frame of the slices: `right` and `down`.
const COLOURS = { ellipsoid: "#e69f00", ink: "#1b2733", defect: "#d11a2a" };

const ELLIPSE_POINTS = 60;
const RING_POSITIONS = [-0.8, -0.45, 0, 0.45, 0.8]; // along the ellipsoid's longest semi-axis

// Half the width of a picture on the screen, roughly, and the height of its text. Lines are drawn in these pixels.
const LARGE = { radiusPx: 190, textPx: 13 };
const SMALL = { radiusPx: 45, textPx: 9 };
const SLAB_SHARE = 0.72; // seen from the side, a slice is drawn with this share of its thickness
const EDGE_ON_COSINE = 0.1; // slices are seen from the side if their normal points less than this towards the eye
const SCALE_BAR_SHARE = 0.7; // of the frame's radius, at most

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

// Give a point's place on the screen.
function project(point, view) {
  return [dot(point, view.right), dot(point, view.down)];
}

function projectLoops(loops, view) {
  return loops.map((loop) => loop.map((point) => project(point, view)));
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

function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// An SVG picture of a frame from one view. Its methods take points on the screen in mm, and widths in pixels.
class Picture {
  constructor(frame, view, size) {
    this.view = view;
    this.size = size;
    this.radiusMm = frame.radius;
    this.mmPerPx = frame.radius / size.radiusPx;
    this.centre = project(frame.centre, view);
    const [x, y] = this.centre;
    const viewBox = [x - frame.radius, y - frame.radius, 2 * frame.radius, 2 * frame.radius].join(" ");
    const lineStyle = { fill: "none", "stroke-linejoin": "round", "stroke-linecap": "round" };
    this.svg = svgElement("svg", { viewBox, ...lineStyle, "font-family": "sans-serif" });
  }

  // Draw lines as one path. Any further keys of the style are SVG attributes.
  addLines(lines, { colour, widthPx, ...attributes }) {
    let commands = "";
    for (const line of lines) {
      const corners = line.map(([x, y]) => `${x.toFixed(3)},${y.toFixed(3)}`);
      commands += `M${corners.join("L")}`;
    }
    const stroke = { stroke: colour, "stroke-width": widthPx * this.mmPerPx };
    this.svg.append(svgElement("path", { d: commands, ...stroke, ...attributes }));
  }

  addLoops(loops, style) {
    const closedLines = loops.map((loop) => [...loop, loop[0]]);
    this.addLines(closedLines, style);
  }

  // Write text with a white edge, so that it can be read over lines.
  addText(text, [x, y], colour, anchor = "middle") {
    // Browsers set very small fonts badly, so the text is written in pixels and then scaled.
    const element = svgElement("text", {
      transform: `translate(${x} ${y}) scale(${this.mmPerPx})`,
      "font-size": this.size.textPx,
      "font-weight": 600,
      "text-anchor": anchor,
      fill: colour,
      stroke: "#fff",
      "stroke-width": 2.5,
      "paint-order": "stroke",
    });
    element.textContent = text;
    this.svg.append(element);
  }

  // Write a neighbour's letter above its lines.
  addLetter(neighbour, lines) {
    const [x, y] = lines.flat().reduce((top, point) => (point[1] < top[1] ? point : top));
    const topY = this.centre[1] - this.radiusMm + this.size.textPx * this.mmPerPx;
    const isInPicture = y >= this.centre[1] - this.radiusMm;
    if (isInPicture) this.addText(neighbour.letter, [x, Math.max(y - 3 * this.mmPerPx, topY)], neighbour.colour);
  }

  // Draw a ring around each speck or spike.
  addMarks(marks) {
    for (const mark of marks) {
      const radiusMm = mark.radius + (this.size.textPx / 2) * this.mmPerPx;
      const ring = ellipse(project(mark.centre, this.view), [radiusMm, 0], [0, radiusMm]);
      this.addLoops([ring], { colour: COLOURS.defect, widthPx: 1.5, class: "mark" });
    }
  }

  // Draw a bar of a round length in the lower left corner.
  addScaleBar() {
    const longestMm = SCALE_BAR_SHARE * this.radiusMm;
    const powerOfTen = 10 ** Math.floor(Math.log10(longestMm));
    const lengthMm = [5, 2, 1].map((digit) => digit * powerOfTen).find((length) => length <= longestMm);
    const left = this.centre[0] - this.radiusMm + this.mmPerPx;
    const bottom = this.centre[1] + this.radiusMm - 2 * this.mmPerPx;
    const bar = [
      [left, bottom],
      [left + lengthMm, bottom],
    ];
    this.addText(`${Number(lengthMm.toPrecision(1))} mm`, [left, bottom - 3 * this.mmPerPx], COLOURS.ink, "start");
    this.addLines([bar], { colour: COLOURS.ink, widthPx: 2, "stroke-linecap": "butt", class: "scale" });
  }
}

function isSeenFromTheSide(normal, view) {
  const [x, y] = project(normal, view);
  return 1 - x ** 2 - y ** 2 < EDGE_ON_COSINE ** 2;
}

function subjectStyle({ drawing, colour }, picture) {
  if (picture.size === LARGE) return { colour, widthPx: 1.1, opacity: 0.75 };
  if (!isSeenFromTheSide([0, 0, 1], picture.view)) return { colour, widthPx: 0.55, opacity: 0.75 };
  const slabPx = (SLAB_SHARE * Math.min(...drawing.thicknesses)) / picture.mmPerPx;
  return { colour, widthPx: Math.max(slabPx, 0.55), opacity: 0.6 };
}

// Draw the subject with its ellipsoid, its largest diameter and its marks, among its neighbours.
function pictureOf({ subject, neighbours }, frame, view, size) {
  const picture = new Picture(frame, view, size);
  const { drawing } = subject;
  if (size === LARGE && drawing.semiAxes) {
    const style = { colour: COLOURS.ellipsoid, widthPx: 0.8, opacity: 0.55 };
    picture.addLoops(projectLoops(wireframe(drawing), view), style);
  }
  for (const { contours, colour } of neighbours) {
    picture.addLoops(projectLoops(contours, view), { colour, widthPx: 0.7, opacity: 0.7, class: "neighbour" });
  }
  picture.addLoops(projectLoops(subject.contours, view), subjectStyle(subject, picture));
  if (drawing.semiAxes) picture.addLoops([shadow(drawing, view)], { colour: COLOURS.ellipsoid, widthPx: 1.4 });
  picture.addLines(projectLoops([drawing.chord], view), { colour: COLOURS.ink, widthPx: 1.1 });
  picture.addScaleBar();
  picture.addMarks(drawing.marks ?? []);
  for (const neighbour of neighbours) picture.addLetter(neighbour, projectLoops(neighbour.contours, view));
  return picture;
}

// Make the three small pictures of a card, each with its name.
// If other outlines do not fit beside the tumour, three more follow that hold them all.
function threeViews(card) {
  const scene = sceneOf(card);
  const row = (frame, nameOfView) =>
    FIXED_VIEWS.map((view) => {
      const element = document.createElement("div");
      element.append(pictureOf(scene, frame, view, SMALL).svg, nameOfView(view));
      return element;
    });
  const name = (view) => (scene.subject.drawing.isAxial ? view.axialName : view.otherName);
  const elements = row(scene.closeFrame, name);
  if (scene.wholeFrame) elements.push(...row(scene.wholeFrame, (view) => `all, ${name(view)}`));
  return elements;
}

// Make the coloured letter that stands for `card.others[index]` in the pictures.
function swatchOf(index) {
  const swatch = document.createElement("b");
  swatch.className = "swatch";
  swatch.textContent = letterOf(index);
  swatch.style.background = colourOf(index);
  return swatch;
}

// Fill a box with a large picture that turns when it is dragged, or with the arrow keys. Return a function that
// redraws it. `draw` makes the picture for a view.
function showRotatable(box, scene, draw = (view) => pictureOf(scene, scene.closeFrame, view, LARGE)) {
  const [start, end] = scene.subject.drawing.chord;
  let turn = Math.atan2(end[1] - start[1], end[0] - start[0]) + FIRST_TURN;
  let tilt = FIRST_TILT;

  function redraw() {
    const right = [Math.cos(turn), Math.sin(turn), 0];
    const down = [Math.sin(turn) * Math.sin(tilt), -Math.cos(turn) * Math.sin(tilt), -Math.cos(tilt)];
    box.replaceChildren(draw({ right, down }).svg);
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
  return redraw;
}
