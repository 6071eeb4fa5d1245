// The outlines that a picture shows, read from the page's data and put in their places.
// Lengths are in mm, in the frame of the subject's slices. The subject is the outline that a picture is about.
// A loop is a closed list of points. A frame is the ball that a picture holds: a `centre` and a `radius`.
const SUBJECT_COLOUR = "#0072b2";
const OTHER_COLOURS = ["#b5368b", "#00845f", "#7a5200", "#5e3cb0", "#6b7a00", "#00848f", "#666666"];
const OTHER_LETTERS = "abcdefghijklmnopqrstuvwxyz";

const CONTINUES = 128; // the highest bit of a byte, which says that another byte follows
const NO_ROTATION = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

const MARGIN_FACTOR = 1.15; // leaves room around the contours
const MAX_ZOOM_OUT = 1.5; // an ellipsoid or another outline that needs more room than this is cut off

function dot(a, b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

function scaled(vector, factor) {
  return vector.map((value) => value * factor);
}

function sum(a, b) {
  return a.map((value, axis) => value + b[axis]);
}

// Give the point that lies a share of the way from one point to another.
function between(start, end, share) {
  return sum(scaled(start, 1 - share), scaled(end, share));
}

// Give the colour of `card.others[index]`.
function colourOf(index) {
  return OTHER_COLOURS[index % OTHER_COLOURS.length];
}

// Give the letter of `card.others[index]`: a to z, then aa and so on.
function letterOf(index) {
  const nRounds = Math.floor(index / OTHER_LETTERS.length);
  return OTHER_LETTERS[index % OTHER_LETTERS.length].repeat(nRounds + 1);
}

// Read whole numbers from base64. Each takes one or two bytes, and 0, 1, 2, 3 stand for 0, -1, 1, -2.
function decodeMoves(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const moves = [];
  for (let position = 0; position < bytes.length; position++) {
    let unsigned = bytes[position];
    if (unsigned >= CONTINUES) {
      position++;
      unsigned = unsigned - CONTINUES + CONTINUES * bytes[position];
    }
    moves.push(unsigned % 2 === 0 ? unsigned / 2 : -(unsigned + 1) / 2);
  }
  return moves;
}

// Decode the contours. Three moves lead from each point to the next, in steps of `drawing.step` mm.
function contoursOf(drawing) {
  const moves = decodeMoves(drawing.points);
  const contours = [];
  let steps = [0, 0, 0];
  let position = 0;
  for (const count of drawing.counts) {
    const contour = [];
    while (contour.length < count) {
      steps = sum(steps, moves.slice(position, position + 3));
      contour.push(scaled(steps, drawing.step));
      position += 3;
    }
    contours.push(contour);
  }
  return contours;
}

// Make the outline of `card.others[index]`, moved into the frame of the card's tumour.
function neighbourOf(drawing, index, { shift, rotation = NO_ROTATION }) {
  const rotated = (point) => rotation.map((row) => dot(row, point));
  const contours = contoursOf(drawing).map((contour) => contour.map((point) => sum(rotated(point), shift)));
  return { drawing, contours, normal: rotated([0, 0, 1]), colour: colourOf(index), letter: letterOf(index) };
}

// Gather what a picture shows: a subject, and those of the other outlines whose place relative to it is known.
// `wholeFrame` holds them all, and is null if `closeFrame` already does.
function sceneOf({ contour, others = [] }, colour = SUBJECT_COLOUR) {
  const drawing = data.drawings[contour];
  const subject = { drawing, contours: contoursOf(drawing), colour };
  const neighbours = [];
  for (const [index, other] of others.entries()) {
    const placement = drawing.neighbours?.[other.contour];
    if (placement) neighbours.push(neighbourOf(data.drawings[other.contour], index, placement));
  }
  const closeFrame = closeFrameOf(subject, neighbours);
  const near = neighbours.filter(({ contours }) => radiusFor(contours, closeFrame.centre) <= closeFrame.radius);
  const wholeFrame = near.length < neighbours.length ? frameOf([subject, ...neighbours]) : null;
  return { subject, neighbours, closeFrame, wholeFrame, sliceFrame: frameOf([subject, ...near].map(flattened)) };
}

// Give the radius of a frame about this centre that holds the contours.
function radiusFor(contours, centre) {
  let farthestMm = 0;
  for (const [x, y, z] of contours.flat()) {
    farthestMm = Math.max(farthestMm, Math.hypot(x - centre[0], y - centre[1], z - centre[2]));
  }
  return MARGIN_FACTOR * farthestMm;
}

// Give the middle of the box around some points, in two or three dimensions.
function middleOf(points) {
  const lowest = points.reduce((corner, point) => corner.map((value, axis) => Math.min(value, point[axis])));
  const highest = points.reduce((corner, point) => corner.map((value, axis) => Math.max(value, point[axis])));
  return between(lowest, highest, 0.5);
}

function flattened({ contours }) {
  return { contours: contours.map((contour) => contour.map(([x, y]) => [x, y, 0])) };
}

// Give the frame that holds all of these outlines.
function frameOf(outlines) {
  const contours = outlines.flatMap((outline) => outline.contours);
  const centre = middleOf(contours.flat());
  return { centre, radius: radiusFor(contours, centre) };
}

// Give the frame that holds the subject, and also its ellipsoid and its neighbours if they need little more room.
function closeFrameOf({ drawing, contours }, neighbours) {
  const centre = [0, 0, 0];
  const subjectMm = radiusFor(contours, centre);
  const limitMm = MAX_ZOOM_OUT * subjectMm;
  const radiiMm = neighbours.map((neighbour) => radiusFor(neighbour.contours, centre));
  if (drawing.semiAxes) {
    const ellipsoidMm = Math.hypot(...drawing.semiAxes[0]) + Math.hypot(...drawing.centre);
    radiiMm.push(Math.min(ellipsoidMm, limitMm));
  }
  return { centre, radius: Math.max(subjectMm, ...radiiMm.filter((radiusMm) => radiusMm <= limitMm)) };
}

// Give the indices of the contours on one slice of a drawing. A missing slice has none.
function contoursOnSlice(drawing, slice) {
  return [...drawing.sliceOfContour.keys()].filter((index) => drawing.sliceOfContour[index] === slice);
}

// Give the specks and spikes that reach one slice of a drawing.
function marksOnSlice(drawing, slice) {
  const gapMm = (mark) => Math.abs(mark.centre[2] - drawing.heights[slice]) - mark.halfHeight;
  return (drawing.marks ?? []).filter((mark) => gapMm(mark) < drawing.thicknesses[slice] / 2);
}

// Give the part of an edge that lies between two heights, as its two ends. Give null if there is none.
function edgeBetween(start, end, lowMm, highMm) {
  if (Math.max(start[2], end[2]) < lowMm || Math.min(start[2], end[2]) > highMm) return null;
  return [start, end].map((point) => {
    const heightMm = Math.min(Math.max(point[2], lowMm), highMm);
    if (heightMm === point[2]) return point;
    return between(start, end, (heightMm - start[2]) / (end[2] - start[2]));
  });
}

// Give the open lines in which a neighbour's wall meets the plane at this height.
// Parallel slices give whole contours, tilted ones give arcs, and perpendicular ones give dots.
function cutAt({ drawing, contours, normal }, heightMm) {
  const lines = [];
  for (const [index, contour] of contours.entries()) {
    const thicknessMm = drawing.thicknesses[drawing.sliceOfContour[index]];
    const reachMm = (thicknessMm * Math.abs(normal[2]) + drawing.step) / 2;
    for (const [position, start] of contour.entries()) {
      const end = contour[(position + 1) % contour.length];
      const edge = edgeBetween(start, end, heightMm - reachMm, heightMm + reachMm);
      if (!edge) continue;
      if (lines.at(-1)?.at(-1) === edge[0]) {
        lines.at(-1).push(edge[1]);
      } else {
        lines.push(edge);
      }
    }
  }
  return lines;
}
