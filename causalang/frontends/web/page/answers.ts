// Answers, errors and pictures as elements.
import { button, download, fromEngine, make } from "./dom";
import { engine, Interruption, type Part, type Shown } from "./engine";
import { word } from "./settings";

const PNG_SCALE = 2;

interface Context {
  why(shown: Shown): Promise<Shown>;
  /** The whole program, for what must run elsewhere. */
  model(): string;
}

export function elementOf(shown: Shown, context: Context): HTMLElement {
  const element = make("article", { className: shown.kind }, fromEngine(shown.question ?? ""));
  element.append(...shown.parts.map(partOf));
  if (shown.record) element.dataset.record = JSON.stringify(shown.record);
  if (shown.kind === "unavailable") {
    element.append(button("downloadModel", () => download("model.causal", context.model())));
  }
  if (shown.why !== undefined) element.append(reasons(() => context.why(shown)));
  return element;
}

export function partOf(part: Part): Node {
  if (typeof part === "string") {
    const fragment = fromEngine(part);
    for (const svg of fragment.querySelectorAll<SVGSVGElement>("figure > svg")) {
      svg.after(saveButtons(svg.outerHTML, "graph"));
    }
    return fragment;
  }
  const figure = make("figure", { className: "chart" }, word("loading"));
  import("./charts")
    .then(({ chartSvg }) => chartSvg(part))
    .then((svg) => figure.replaceChildren(fromEngine(svg), saveButtons(svg, "chart")))
    .catch(() => figure.replaceChildren(word("broken")));
  return make("div", { className: "causal-answer" }, figure);
}

export function saveButtons(svg: string, name: string): HTMLElement {
  return make(
    "div",
    { className: "saving" },
    button("downloadSvg", () => download(`${name}.svg`, svg)),
    button("downloadPng", async () => download(`${name}.png`, await asPng(svg))),
  );
}

/** The line that says what the engine is doing, and its Stop button. */
export function progress(): { status: HTMLElement; stop: HTMLElement; say(key: string): void } {
  const status = make("span", { className: "status", role: "status" });
  const stop = button("stop", () => engine.stop(), "stop");
  let [said, timer] = ["", 0];
  const show = () => {
    timer = 0;
    const doing = engine.fetched ? "running" : "loading";
    status.textContent = engine.isBusy ? word(doing) : said && word(said);
    stop.classList.toggle("needed", engine.isBusy);
  };
  engine.addEventListener("change", () => {
    if (!timer) timer = setTimeout(show, 150); // most calls are over before anyone could read it
  });
  const say = (key: string) => {
    said = key;
    status.textContent = key && word(key);
  };
  return { status, stop, say };
}

export function keyOf(error: unknown): string {
  if (error instanceof Interruption) return error.key;
  throw error;
}

/** The reasons are worked out when first opened. */
function reasons(ask: () => Promise<Shown>): HTMLElement {
  const body = make("div");
  const details = make("details", { className: "why" }, make("summary", {}, word("why")), body);
  let isAnswered = false;
  details.ontoggle = async () => {
    if (!details.open || isAnswered) return;
    body.replaceChildren(word("running"));
    try {
      body.replaceChildren(...(await ask()).parts.map(partOf));
      isAnswered = true;
    } catch (error) {
      body.replaceChildren(word(keyOf(error)));
    }
  };
  return details;
}

async function asPng(svg: string): Promise<Blob> {
  const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_SCALE * image.width, PNG_SCALE * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
