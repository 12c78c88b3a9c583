// A pad on which to draw or drop an image.

import { button, dropZone, h, note } from "../../lib/dom.js";

const HEIGHT = 224; // pixels
const STROKE = 1 / 11; // of the height, as in handwritten digits
const LINE = 4; // heights in the width of a pad for a line of text

export function imagePad({ spec, background }, { examples }, submit) {
  const isLine = spec.learner === "reader";
  const canvas = h("canvas.pad", {
    width: HEIGHT * (isLine ? LINE : 1),
    height: HEIGHT,
    role: "img",
    ariaLabel: "A pad to draw on",
  });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  let look = { paper: background === "dark" ? 0 : 255, margin: 0.14 }; // of the images that the model has learned
  let given; // the data URL of an image that was not drawn here, which is sent as it is
  let ink; // whether anything has been drawn
  const inverter = button("Invert", invert);

  function clear() {
    [given, ink] = [];
    inverter.hidden = true;
    context.fillStyle = grey(look.paper);
    context.fillRect(0, 0, canvas.width, canvas.height);
  }

  async function fill({ x }) {
    clear();
    given = x;
    inverter.hidden = false;
    const image = await loaded(x).catch(() => null); // the server will say what is wrong with it
    if (!image || given !== x) return;
    const scale = Math.min(canvas.width / image.width, canvas.height / image.height);
    const [width, height] = [scale * image.width, scale * image.height];
    context.drawImage(image, (canvas.width - width) / 2, (canvas.height - height) / 2, width, height);
  }

  /** For a scan of dark ink, if the model has learned light on dark; or the reverse. */
  async function invert() {
    const image = given && (await loaded(given).catch(() => null));
    if (!image) return;
    const { width, height } = image;
    const negative = h("canvas", { width, height }).getContext("2d");
    negative.fillStyle = grey(255);
    negative.fillRect(0, 0, width, height);
    negative.globalCompositeOperation = "difference";
    negative.drawImage(image, 0, 0);
    await fill({ x: negative.canvas.toDataURL() });
    submit();
  }

  function take(file) {
    const reader = new FileReader();
    reader.onload = () => fill({ x: reader.result }).then(submit);
    reader.readAsDataURL(file);
  }

  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.buttons !== 1) return;
    const [x, y] = [event.offsetX, event.offsetY].map((offset) => (offset * canvas.width) / canvas.clientWidth);
    if (event.type === "pointerdown") {
      if (given) clear();
      canvas.setPointerCapture(event.pointerId);
      context.beginPath();
      context.moveTo(x, y);
    }
    Object.assign(context, {
      strokeStyle: grey(look.paper < 128 ? 255 : 0),
      lineWidth: STROKE * HEIGHT,
      lineCap: "round",
      lineJoin: "round",
    });
    context.lineTo(x, y);
    context.stroke();
    ink = true;
  };
  canvas.onpointerup = () => ink && submit();

  function read() {
    if (!given && !ink) throw new Error("draw or choose an image first");
    const x = given ?? framed(canvas, look, isLine).toDataURL();
    return { body: JSON.stringify({ x }), example: { x } };
  }

  clear();
  if (examples.length)
    Promise.all(examples.map(({ x }) => loaded(x))).then((images) => {
      look = lookOf(images);
      if (!ink) given ? fill({ x: given }) : clear();
    });
  const zone = dropZone("Drop a PNG or a JPEG, or choose one", "image/png,image/jpeg", take);
  canvas.ondrop = zone.ondrop;
  const element = h(
    "div.stack",
    canvas,
    h("div.row", note("Draw here with a mouse or a finger."), h("span.buttons", inverter, button("Clear", clear))),
    zone,
  );
  return { element, fill, read };
}

const grey = (level) => `rgb(${level} ${level} ${level})`;

async function loaded(src) {
  const image = h("img", { src });
  await image.decode();
  return image;
}

/** The grey of an image's corner, and the box around all that differs from it. */
function survey(image) {
  const { width, height } = image;
  const context = h("canvas", { width, height }).getContext("2d");
  context.drawImage(image, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  const box = { left: width, right: 0, top: height, bottom: 0 };
  for (let at = 0; at < width * height; at++) {
    if (Math.abs(data[4 * at + 1] - data[1]) < 64) continue;
    const [x, y] = [at % width, Math.floor(at / width)];
    Object.assign(box, {
      left: Math.min(box.left, x),
      right: Math.max(box.right, x + 1),
      top: Math.min(box.top, y),
      bottom: y + 1,
    });
  }
  return { paper: data[1], ...box };
}

function lookOf(images) {
  const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
  const found = images.map(survey);
  const margins = found.map(({ top, bottom }, n) => (1 - Math.max(bottom - top, 0) / images[n].height) / 2);
  return { paper: median(found.map(({ paper }) => paper)), margin: Math.min(median(margins), 0.3) };
}

/** A drawing, cut out and given the margin that the learned images have, wherever on the pad it was made. */
function framed(canvas, { paper, margin }, isLine) {
  const { left, right, top, bottom } = survey(canvas);
  const [wide, high] = [right - left, bottom - top];
  if (wide <= 0) return canvas;
  const height = Math.round((isLine ? high : Math.max(wide, high)) / (1 - 2 * margin));
  const width = isLine ? Math.round(wide + 2 * margin * height) : height;
  const context = h("canvas", { width, height }).getContext("2d");
  context.fillStyle = grey(paper);
  context.fillRect(0, 0, width, height);
  context.drawImage(canvas, Math.round((width - wide) / 2) - left, Math.round((height - high) / 2) - top);
  return context.canvas;
}
