// The live graph: choose two ends, click to condition, and drag to add an edge.
import { partOf, saveButtons } from "./answers";
import { button, fromEngine, make } from "./dom";
import type { Editor } from "./editor";
import { type Choice, engine, type Picture, quietly } from "./engine";
import { word } from "./settings";

const LEAST_DRAG = 8; // pixels; a shorter one is a click
const MOST_ZOOM = 1.2;

function shape(tag: string, attributes: Record<string, string | number | boolean>): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

export class LivePicture {
  choice: Choice = { treatment: "", outcome: "", given: [] };
  readonly element: HTMLElement;
  private lists = {
    treatment: make("select", { id: "treatment" }),
    outcome: make("select", { id: "outcome" }),
    cause: make("select", { id: "cause" }),
    effect: make("select", { id: "effect" }),
  };
  private figure = make("figure");
  private refusal = make("p", { className: "refusal", role: "alert" });
  private verdict = make("div", { id: "verdict", ariaLive: "polite" });
  private saving = make("div");
  private shown = "";

  constructor(
    private editor: Editor,
    private chosen: () => void,
  ) {
    const { lists } = this;
    const labelled = (key: keyof typeof lists) => make("label", {}, word(key), lists[key]);
    for (const role of ["treatment", "outcome"] as const) {
      lists[role].onchange = () => this.choose(role, lists[role].value);
    }
    const add = button("addEdge", () => this.addEdge(lists.cause.value, lists.effect.value));
    this.element = make(
      "section",
      { id: "graph", ariaLabel: word("graph") },
      make("div", { className: "row" }, labelled("treatment"), labelled("outcome")),
      this.figure,
      this.refusal,
      this.verdict,
      make("p", { className: "aside" }, word("howToUse")),
      make(
        "div",
        { className: "row small" },
        labelled("cause"),
        labelled("effect"),
        add,
        this.saving,
      ),
    );
  }

  async redraw(): Promise<void> {
    const [text, choice] = [this.editor.text, this.choice];
    const picture = await engine.call("picture", text, choice).catch(quietly);
    if (text !== this.editor.text || choice !== this.choice) return;
    this.element.classList.toggle("stale", !picture);
    this.refusal.textContent = "";
    const drawn = JSON.stringify(picture);
    if (picture && drawn !== this.shown) {
      this.shown = drawn;
      this.show(picture);
    }
  }

  private show({ svg, targets, choice, verdict }: Picture): void {
    for (const [key, list] of Object.entries(this.lists)) {
      const value = key === "treatment" || key === "outcome" ? choice[key] : list.value;
      list.replaceChildren(new Option(""), ...targets.map(({ name }) => new Option(name, name)));
      list.value = value;
    }
    const focused = (this.figure.querySelector(":focus") as SVGElement | null)?.dataset.name;
    this.figure.replaceChildren(fromEngine(svg));
    this.verdict.replaceChildren(...verdict.map(partOf));
    this.saving.replaceChildren(svg && saveButtons(svg, "graph"));
    const drawing = this.figure.querySelector("svg");
    if (!drawing) return;
    drawing.role = "group";
    drawing.style.width = `${MOST_ZOOM * drawing.width.baseVal.value}px`;
    for (const { name, x, y, width, height } of targets) {
      const target = shape("rect", {
        x: x - width / 2 - 3,
        y: y - height / 2 - 3,
        width: width + 6,
        height: height + 6,
        rx: 10,
        class: "variable",
        role: "button",
        tabindex: 0,
        "data-name": name,
        "aria-label": name,
        "aria-pressed": choice.given.includes(name),
      });
      target.onkeydown = (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        this.toggle(name);
      };
      target.onpointerdown = (event) => this.drag(event, target, drawing, { x1: x, y1: y });
      drawing.append(target);
      if (name === focused) target.focus({ preventScroll: true });
    }
  }

  private drag(
    start: PointerEvent,
    from: SVGElement,
    drawing: SVGSVGElement,
    origin: object,
  ): void {
    if (start.button) return;
    const tail = from.dataset.name ?? "";
    const line = shape("line", { class: "dragged", ...origin });
    const isFar = ({ x, y }: PointerEvent) => Math.hypot(x - start.x, y - start.y) > LEAST_DRAG;
    from.setPointerCapture(start.pointerId);
    from.onpointermove = (event) => {
      const at = new DOMPoint(event.x, event.y).matrixTransform(drawing.getScreenCTM()?.inverse());
      line.setAttribute("x2", `${at.x}`);
      line.setAttribute("y2", `${at.y}`);
      if (isFar(event)) drawing.append(line);
    };
    from.onpointerup = (event) => {
      const head = document.elementFromPoint(event.x, event.y)?.getAttribute("data-name");
      if (head === tail) this.toggle(tail);
      else if (head) this.addEdge(tail, head);
    };
    from.onlostpointercapture = () => {
      line.remove();
      from.onpointermove = from.onpointerup = null;
    };
  }

  private choose(role: "treatment" | "outcome", name: string): void {
    const other = role === "treatment" ? "outcome" : "treatment";
    const swapped = name && name === this.choice[other] ? { [other]: this.choice[role] } : {};
    this.change({ ...swapped, [role]: name, given: this.choice.given.filter((n) => n !== name) });
  }

  private toggle(name: string): void {
    const { treatment, outcome, given } = this.choice;
    if (name === treatment || name === outcome) return;
    this.change({
      given: given.includes(name) ? given.filter((n) => n !== name) : [...given, name],
    });
  }

  private change(part: Partial<Choice>): void {
    this.choice = { ...this.choice, ...part };
    this.chosen();
    this.redraw();
  }

  private async addEdge(tail: string, head: string): Promise<void> {
    if (!tail || !head) return;
    const text = this.editor.text;
    const insertion = await engine.call("add_edge", text, tail, head).catch(quietly);
    if (!insertion || text !== this.editor.text) return;
    this.refusal.textContent = insertion.refusal ?? "";
    if (insertion.text) this.editor.insert(insertion.at, insertion.text);
  }
}
