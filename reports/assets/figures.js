// Figures are drawn as they come into view, and all of them before printing.
// A figure's box holds either a Plotly plot or a model of a tumour.
const PLOTLY_OPTIONS = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  displayModeBar: false,
};

// On a dark screen, these colours of a plot give way to the page's variables.
const VARIABLE_OF_COLOUR = { "#1b2733": "--ink", "#b8c1cc": "--soft", "#eceff3": "--line", "#fff": "--paper" };
const LIGHTER_COLOUR = { "#6a3d9a": "#b794e0", "#0072b2": "#3d9fdb", "#5f7385": "#93a5b5" };
const darkScreen = matchMedia("screen and (prefers-color-scheme: dark)");

const figureBoxes = all("figure .plot, figure .model");
const drawNow = lazily(figureBoxes, drawFigure);
let isPrintingFigures = false;

// Give a plot's data and layout. They keep which curves the reader has switched off.
function figureOf(box) {
  return data.figures[box.dataset.figure];
}

// Give a copy of a figure in the colours of the screen.
function inScreenStyle(figure) {
  if (!darkScreen.matches) return structuredClone(figure);
  const pageStyle = getComputedStyle(document.documentElement);
  const colours = new Map(Object.entries(LIGHTER_COLOUR));
  for (const [colour, variable] of Object.entries(VARIABLE_OF_COLOUR)) {
    colours.set(colour, pageStyle.getPropertyValue(variable).trim() || colour);
  }
  return JSON.parse(JSON.stringify(figure), (key, value) => colours.get(value) ?? value);
}

// Give what Plotly needs to draw a plot on the screen or on paper, whichever is in use.
function styled(box) {
  const style = isPrintingFigures ? inPrintStyle : inScreenStyle;
  return { ...style(figureOf(box)), config: PLOTLY_OPTIONS };
}

// Draw a plot from the start, and return a promise that it is finished.
function drawPlot(box) {
  const finished = Plotly.newPlot(box, styled(box));
  box.on("plotly_click", (click) => {
    const label = click.points[0].customdata;
    if (label) showCard(box, label);
  });
  box.on("plotly_legendclick", (click) => {
    toggleCurve(box, click.data[click.curveNumber].name);
    return false; // Plotly's own toggling would be lost at the next drawing
  });
  box.on("plotly_legenddoubleclick", () => false);
  box.on("plotly_afterplot", () => makeLegendFocusable(box));
  return finished;
}

function redrawPlots() {
  for (const box of all(".js-plotly-plot")) drawPlot(box);
}

// Draw a figure for the first time.
function drawFigure(box) {
  if (box.dataset.contour) {
    showRotatable(box, sceneOf({ contour: box.dataset.contour }));
    return;
  }
  box.classList.toggle("two-columns", columnsOf(figureOf(box)) === 2);
  box.addEventListener("keydown", (event) => onLegendKey(box, event));
  // Plotly would take a swipe for a zoom. A tap still reaches it, as a click.
  box.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  drawPlot(box);
}

function curveNamed(box, name) {
  return figureOf(box).data.find((trace) => trace.name === name);
}

// Switch a curve on or off, with all else in its group.
function toggleCurve(box, name) {
  const curve = curveNamed(box, name);
  const visible = curve.visible === "legendonly" ? true : "legendonly";
  for (const trace of figureOf(box).data) {
    const isInGroup = curve.legendgroup && trace.legendgroup === curve.legendgroup;
    if (trace === curve || isInGroup) trace.visible = visible;
  }
  return Plotly.react(box, styled(box));
}

function nameOfEntry(entry) {
  return entry.querySelector(".legendtext").dataset.unformatted;
}

function makeLegendFocusable(box) {
  for (const entry of all(".legend .traces", box)) {
    entry.setAttribute("tabindex", 0);
    entry.setAttribute("role", "button");
    entry.setAttribute("aria-pressed", curveNamed(box, nameOfEntry(entry))?.visible !== "legendonly");
  }
}

async function onLegendKey(box, event) {
  const entry = event.target.closest(".traces");
  if (!entry || !["Enter", " "].includes(event.key)) return;
  event.preventDefault();
  const name = nameOfEntry(entry);
  await toggleCurve(box, name);
  // Plotly may have made the legend anew.
  all(".legend .traces", box).find((other) => nameOfEntry(other) === name).focus();
}

async function saveFigure(box, format) {
  let file;
  if (box.dataset.figure) {
    file = await figureFile(figureOf(box), format);
  } else {
    drawNow(box);
    file = svgBlob(box.querySelector("svg"));
  }
  download(fileName(box.dataset.figure ?? box.dataset.pseudonym ?? box.dataset.name, format), file.type, file);
}

for (const figure of all("figure, .flow-diagram")) {
  const box = figure.querySelector(".plot, .model, .boxes");
  for (const button of all("[data-save]", figure)) {
    button.addEventListener("click", () => saveFigure(box, button.dataset.save));
  }
}

darkScreen.addEventListener("change", redrawPlots);

// A plot has no size while its <details> is closed, so it is fitted again on opening.
for (const details of all("details:has(.plot)")) {
  details.addEventListener("toggle", () => {
    if (!details.open || isPrintingFigures) return;
    for (const box of all(".js-plotly-plot", details)) Plotly.Plots.resize(box);
  });
}

addEventListener("beforeprint", () => {
  isPrintingFigures = true;
  redrawPlots();
  for (const box of figureBoxes) drawNow(box);
});

addEventListener("afterprint", () => {
  isPrintingFigures = false;
  redrawPlots();
});
