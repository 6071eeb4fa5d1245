// Figures are drawn as they come into view, and all of them before printing.
// A figure's box holds either a Plotly plot or a model of a tumour.
const PLOTLY_OPTIONS = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  displayModeBar: false,
};

// Sizes in pixels.
const SAVED_WIDTH = 620;
const SAVED_HEIGHT = 420;
const PRINTED_WIDTH = 330;
const PRINTED_HEIGHT = 290;
const PRINTED_NARROW_HEIGHT = 200;

const figureBoxes = all("figure .plot, figure .model");
const drawNow = lazily(figureBoxes, drawFigure);

// Draw a figure. For a plot, return a promise that it is finished.
function drawFigure(box) {
  if (box.dataset.contour) {
    showRotatable(box, sceneOf({ contour: box.dataset.contour }));
    return;
  }
  const figure = data.figures[box.dataset.figure];
  const finished = Plotly.newPlot(box, figure.data, figure.layout, PLOTLY_OPTIONS);
  box.on("plotly_click", (click) => {
    const label = click.points[0].customdata;
    if (label) showCard(box, label);
  });
  return finished;
}

async function svgTextOf(box) {
  if (box.dataset.contour) return new XMLSerializer().serializeToString(box.firstChild);
  const dataUrl = await Plotly.toImage(box, { format: "svg", width: SAVED_WIDTH, height: SAVED_HEIGHT });
  const afterHeader = dataUrl.slice(dataUrl.indexOf(",") + 1);
  return decodeURIComponent(afterHeader);
}

async function saveFigure(box) {
  await drawNow(box);
  const name = box.dataset.figure ?? box.dataset.pseudonym;
  download(fileName(name, "svg"), "image/svg+xml", await svgTextOf(box));
}

for (const figure of all("figure")) {
  const box = figure.querySelector(".plot, .model");
  figure.querySelector("[data-save]").addEventListener("click", () => saveFigure(box));
}

addEventListener("beforeprint", () => {
  for (const box of figureBoxes) drawNow(box);
  for (const plot of all(".plot")) {
    const height = plot.closest(".narrow") ? PRINTED_NARROW_HEIGHT : PRINTED_HEIGHT;
    Plotly.relayout(plot, { width: PRINTED_WIDTH, height });
  }
});

addEventListener("afterprint", () => {
  for (const plot of all(".plot")) Plotly.relayout(plot, { width: null, height: null, autosize: true });
});
