// Figures are drawn as they come into view, and all of them before printing.
const PLOTLY_OPTIONS = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  displayModeBar: false,
};

function drawFigure(box) {
  if (box.dataset.contour) return rotatable(box, data.drawings[box.dataset.contour]);
  const { data: traces, layout } = data.figures[box.dataset.figure];
  const drawn = Plotly.newPlot(box, traces, layout, PLOTLY_OPTIONS);
  box.on("plotly_click", ({ points: [point] }) => point.customdata && showCard(box.closest(".chapter"), point.customdata));
  return drawn;
}

const drawNow = lazily(all("figure .plot, figure .model"), drawFigure);

all("figure").forEach((figure) => {
  figure.querySelector("[data-save]").addEventListener("click", async () => {
    const box = figure.querySelector(".plot, .model");
    await drawNow(box);
    const svg = box.dataset.figure
      ? decodeURIComponent((await Plotly.toImage(box, { format: "svg", width: 620, height: 420 })).replace(/^[^,]*,/, ""))
      : new XMLSerializer().serializeToString(box.firstChild);
    download(fileName(box.dataset.figure ?? box.dataset.pseudonym, "svg"), "image/svg+xml", svg);
  });
});

addEventListener("beforeprint", () => {
  all("figure .plot, figure .model").forEach(drawNow);
  all(".plot").forEach((box) => Plotly.relayout(box, { width: 330, height: box.closest(".narrow") ? 200 : 290 }));
});
addEventListener("afterprint", () => all(".plot").forEach((box) => Plotly.relayout(box, { width: null, height: null, autosize: true })));
