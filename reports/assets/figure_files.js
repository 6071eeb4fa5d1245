// How a figure looks on paper, and its SVG and PNG files. The page's buttons and `report --files` both run this.
const MM_PER_INCH = 25.4;
const PIXELS_PER_MM = 96 / MM_PER_INCH;
const PNG_DPI = 300;

// A figure takes one column of a journal, unless its layout has `meta: {columns: 2}`.
const SIZE_MM_OF_COLUMNS = { 1: { width: 85, height: 70 }, 2: { width: 175, height: 100 } };
const PRINT_FONT = { family: "Arial, Helvetica, sans-serif", size: 10, color: "#000" }; // 10 pixels are 7.5 pt
const PRINT_TITLE_SIZE = 11;
const PRINT_AXIS = { showline: true, linecolor: "#000", tickcolor: "#000", ticklen: 3, showgrid: false };
const PRINT_MARGIN = { l: 44, r: 12, t: 8, b: 36 }; // Plotly widens them for labels and the legend
const THINNER = 0.7;

const PNG_HEADER_BYTES = 33; // the signature and the chunk IHDR

function columnsOf(figure) {
  return figure.layout.meta?.columns ?? 1;
}

// Give a copy of a figure in the style and size for paper, without the curves that are switched off.
function inPrintStyle(figure) {
  const { data, layout } = structuredClone(figure);
  const drawn = data.filter((trace) => trace.visible !== "legendonly");
  for (const trace of drawn) {
    if (trace.line?.width > 1) trace.line.width *= THINNER;
    if (typeof trace.marker?.size === "number") trace.marker.size *= THINNER;
  }
  const sizeMm = SIZE_MM_OF_COLUMNS[columnsOf(figure)];
  layout.width = Math.round(sizeMm.width * PIXELS_PER_MM);
  layout.height = Math.round(sizeMm.height * PIXELS_PER_MM);
  layout.font = { ...PRINT_FONT };
  for (const [side, most] of Object.entries(PRINT_MARGIN)) layout.margin[side] = Math.min(layout.margin[side], most);
  layout.legend.font = { ...PRINT_FONT };
  layout.legend.maxheight = 1; // on paper, it cannot scroll
  for (const axis of [layout.xaxis, layout.yaxis]) {
    Object.assign(axis, PRINT_AXIS);
    axis.title.font = { size: PRINT_TITLE_SIZE };
  }
  return { data: drawn, layout };
}

// Make a figure's file, as a Blob. The format is "svg" or "png".
async function figureFile(figure, format) {
  const sizeMm = SIZE_MM_OF_COLUMNS[columnsOf(figure)];
  const svg = await svgFile(inPrintStyle(figure), sizeMm);
  if (format === "svg") return svg;
  return pngFile(svg, sizeMm);
}

async function svgFile(figure, sizeMm) {
  const { width, height } = figure.layout;
  const text = await Plotly.toImage(figure, { format: "svg", width, height, imageDataOnly: true });
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  svg.setAttribute("width", `${sizeMm.width}mm`);
  svg.setAttribute("height", `${sizeMm.height}mm`);
  return svgBlob(svg);
}

function svgBlob(element) {
  return new Blob([new XMLSerializer().serializeToString(element)], { type: "image/svg+xml" });
}

async function pngFile(svg, sizeMm) {
  const image = new Image();
  image.src = `data:image/svg+xml;base64,${await base64Of(svg)}`;
  await image.decode();
  const canvas = document.createElement("canvas");
  canvas.width = Math.round((sizeMm.width / MM_PER_INCH) * PNG_DPI);
  canvas.height = Math.round((sizeMm.height / MM_PER_INCH) * PNG_DPI);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  const encoded = canvas.toDataURL("image/png").split(",")[1];
  const png = Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
  const parts = [png.subarray(0, PNG_HEADER_BYTES), resolutionChunk(), png.subarray(PNG_HEADER_BYTES)];
  return new Blob(parts, { type: "image/png" });
}

// Make the chunk pHYs, from which a journal's system reads the dpi. A canvas writes none.
function resolutionChunk() {
  const pixelsPerMetre = bigEndian(Math.round((1000 * PNG_DPI) / MM_PER_INCH));
  const unitIsMetre = 1;
  const content = [...pixelsPerMetre, ...pixelsPerMetre, unitIsMetre];
  const named = [...new TextEncoder().encode("pHYs"), ...content];
  return Uint8Array.from([...bigEndian(content.length), ...named, ...bigEndian(crc32(named))]);
}

function bigEndian(number) {
  return [24, 16, 8, 0].map((shift) => (number >>> shift) & 0xff);
}

function crc32(bytes) {
  const polynomial = 0xedb88320;
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ polynomial : crc >>> 1;
  }
  return ~crc;
}

function base64Of(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.readAsDataURL(blob);
  });
}
