// The large view of a card: one slice at a time, beside the model that turns.
const ALONG_THE_SLICES = FIXED_VIEWS[0];
const SLICE_KEYS = { ArrowUp: 1, ArrowDown: -1, PageUp: 1, PageDown: -1 };
const WHEEL_PX_PER_SLICE = 40; // a touchpad sends many small moves, and a wheel one large move for each notch
const DASH_PX = [6, 6];

const viewer = document.getElementById("viewer");

// Draw one slice of the subject, and the lines in which its neighbours cross that slice.
function slicePicture({ subject, neighbours, sliceFrame }, slice) {
  const { drawing, colour } = subject;
  const picture = new Picture(sliceFrame, ALONG_THE_SLICES, LARGE);
  const loopsOf = (indices) => projectLoops(indices.map((index) => subject.contours[index]), ALONG_THE_SLICES);
  const indices = contoursOnSlice(drawing, slice);
  // A contour that was drawn twice counts once in the volume, so it must not cancel here.
  const originals = indices.filter((index) => !drawing.copies?.includes(index));
  const filling = { fill: colour, "fill-opacity": 0.25, "fill-rule": "evenodd" };
  picture.addLoops(loopsOf(originals), { colour, widthPx: 0, ...filling, class: "region" });
  picture.addLoops(loopsOf(indices), { colour, widthPx: 1.5 });

  const dashes = { "stroke-dasharray": scaled(DASH_PX, picture.mmPerPx).join(" ") };
  for (const neighbour of neighbours) {
    const lines = projectLoops(cutAt(neighbour, drawing.heights[slice]), ALONG_THE_SLICES);
    if (lines.length === 0) continue;
    const isDotted = isSeenFromTheSide(neighbour.normal, ALONG_THE_SLICES);
    picture.addLines(lines, { colour: neighbour.colour, widthPx: isDotted ? 5 : 2, ...dashes, class: "neighbour" });
    picture.addLetter(neighbour, lines);
  }
  picture.addScaleBar();
  picture.addMarks(marksOnSlice(drawing, slice));
  if (indices.length === 0) picture.addText("No contour on this slice", picture.centre, COLOURS.defect);
  return picture;
}

// Draw the model, with the contours of one slice in bold.
function modelPicture(scene, frame, view, slice) {
  const { drawing, contours, colour } = scene.subject;
  const picture = pictureOf(scene, frame, view, LARGE);
  const loops = contoursOnSlice(drawing, slice).map((index) => contours[index]);
  picture.addLoops(projectLoops(loops, view), { colour, widthPx: 3.5 });
  return picture;
}

// Make the strip above the slider: a cell for each slice, which shows whether it is missing or has a mark.
function sliceCells(drawing) {
  return drawing.heights.map((_, slice) => {
    const cell = document.createElement("span");
    cell.classList.toggle("missing", contoursOnSlice(drawing, slice).length === 0);
    cell.classList.toggle("marked", marksOnSlice(drawing, slice).length > 0);
    return cell;
  });
}

function sliceText(drawing, slice) {
  const nSlices = drawing.heights.length;
  const nMissing = nSlices - new Set(drawing.sliceOfContour).size;
  const riseMm = drawing.heights[slice] - drawing.heights[0];
  const facts = [`Slice ${slice + 1} of ${nSlices}`, `${riseMm.toFixed(1)} mm from the first`];
  if (nMissing > 0) facts.push(`${nMissing} without a contour`);
  return facts.join(" · ");
}

// Fill the viewer with a scene, from its middle slice.
function showScene(scene) {
  const { drawing } = scene.subject;
  const sliceBox = viewer.querySelector(".slice");
  const modelBox = viewer.querySelector(".model");
  const slider = viewer.querySelector("[type=range]");
  const showsAll = viewer.querySelector("[type=checkbox]");
  slider.max = drawing.heights.length - 1;
  slider.value = Math.floor(drawing.heights.length / 2);
  showsAll.checked = Boolean(scene.wholeFrame);
  showsAll.parentNode.hidden = !scene.wholeFrame;
  viewer.querySelector(".strip").replaceChildren(...sliceCells(drawing));

  const redrawModel = showRotatable(modelBox, scene, (view) => {
    const frame = showsAll.checked ? scene.wholeFrame : scene.closeFrame;
    return modelPicture(scene, frame, view, slider.valueAsNumber);
  });

  function redraw() {
    sliceBox.replaceChildren(slicePicture(scene, slider.valueAsNumber).svg);
    viewer.querySelector("output").textContent = sliceText(drawing, slider.valueAsNumber);
    redrawModel();
  }

  function moveSlice(step) {
    slider.valueAsNumber += step;
    redraw();
  }

  let wheelPx = 0;
  sliceBox.onwheel = (event) => {
    event.preventDefault();
    wheelPx += event.deltaY;
    if (Math.abs(wheelPx) < WHEEL_PX_PER_SLICE) return;
    moveSlice(-Math.sign(wheelPx));
    wheelPx = 0;
  };
  viewer.onkeydown = (event) => {
    // The slider and the model use the arrow keys themselves while they have the focus.
    if (event.defaultPrevented || event.target === slider) return;
    const step = SLICE_KEYS[event.key];
    if (step) {
      event.preventDefault();
      moveSlice(step);
    } else {
      modelBox.onkeydown(event);
    }
  };
  slider.oninput = redraw;
  showsAll.onchange = redrawModel;
  redraw();
}

// Make a button that puts a scene into the viewer.
function sceneButton(label, makeScene) {
  const button = document.createElement("button");
  button.type = "button";
  button.append(...label);
  button.onclick = () => {
    for (const other of button.parentNode.children) other.setAttribute("aria-pressed", other === button);
    showScene(makeScene());
  };
  return button;
}

// Make the buttons of the legend: the card's tumour among the others, and then each of those alone.
function sceneButtons(card) {
  const buttons = [sceneButton(["This tumour"], () => sceneOf(card))];
  for (const [index, other] of (card.others ?? []).entries()) {
    if (!other.isDrawn) continue;
    const label = [swatchOf(index), other.name];
    if (isPlaceUnknown(card, other)) label.push(" (position unknown)");
    buttons.push(sceneButton(label, () => sceneOf(other, colourOf(index))));
  }
  return buttons;
}

// Tell whether another outline is left out of a card's pictures, because it is in another frame of reference.
function isPlaceUnknown(card, other) {
  return card.isDrawn && other.isDrawn && !data.drawings[card.contour].neighbours?.[other.contour];
}

function openViewer(card) {
  const legend = viewer.querySelector(".legend");
  legend.replaceChildren(...sceneButtons(card));
  legend.hidden = legend.children.length === 1;
  legend.firstChild.click();
  viewer.querySelector("h4").textContent = card.id ?? card.label;
  viewer.showModal();
  viewer.querySelector(".slice").focus();
}
