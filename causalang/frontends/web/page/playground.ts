// The playground: an editor, the live graph, and the answers.
import { elementOf, keyOf, progress } from "./answers";
import { button, download, header, make } from "./dom";
import { Editor } from "./editor";
import { engine, type Problem, quietly } from "./engine";
import { FileShelf } from "./files";
import { LivePicture } from "./picture";
import { language, settings, word } from "./settings";
import { earlierWork, keep, kept, type Work } from "./storage";

// In milliseconds.
const PAUSE = 30;
const PAUSE_BEFORE_AN_ERROR = 700; // half a statement is usually wrong
const LONGEST_RERUN = 1500; // a slower program runs only when asked to

const examples = settings.examples?.[language] ?? [];
const thisTab = () => sessionStorage;

let work: Work = { id: "", text: "" };
let [runs, timer, isSlow] = [0, 0, false];

const { status, stop, say } = progress();
const editor = new Editor("", { changed, run });
const picture = new LivePicture(editor, () => save(false));
const shelf = new FileShelf({ added, removed: run, say });
const answers = make("section", { id: "answers", ariaLabel: word("answers") });
const menu = make("select", { id: "open", ariaLabel: word("open") });

/** A link in the address bar stands only for the text that it opened. */
function dropLink(): void {
  history.replaceState(null, "", location.pathname);
}

function titleOf(text: string): string {
  const line = text.trim().split("\n")[0]?.replace(/^#\s*/, "") ?? "";
  return line.length > 70 ? `${line.slice(0, 70)}…` : line;
}

function fillMenu(): void {
  const works: Work[] = [];
  const entry = (label: string, chosen: Work) => new Option(label, `${works.push(chosen)}`);
  const group = (key: string, options: HTMLElement[]) =>
    options.length ? make("optgroup", { label: word(key) }, ...options) : "";
  const when = (time = 0) =>
    new Date(time).toLocaleString(language, { dateStyle: "short", timeStyle: "short" });
  menu.replaceChildren(
    new Option(word("open"), ""),
    entry(word("blank"), { id: "", text: "" }),
    group(
      "examples",
      examples.map((text) => entry(titleOf(text), { id: "", text })),
    ),
    group(
      "yourWork",
      earlierWork().map((old) => entry(`${when(old.time)} ${titleOf(old.text)}`, old)),
    ),
  );
  menu.onchange = () => {
    dropLink();
    open(works[Number(menu.value) - 1] ?? work);
  };
}

function open(chosen: Work): void {
  work = chosen;
  editor.open(work.text);
  picture.choice = work.choice ?? { treatment: "", outcome: "", given: [] };
  answers.replaceChildren();
  save(false);
  fillMenu();
  run();
}

/** An example or a link becomes the reader's own work at its first edit. */
function save(isEdit: boolean): void {
  // Two tabs may start from the same work, and neither may undo the other's.
  const wasChangedElsewhere = kept<Work>(`work ${work.id}`)?.time !== work.time;
  const id = isEdit && (!work.id || wasChangedElsewhere) ? `${Date.now()}` : work.id;
  work = { id, text: editor.text, choice: picture.choice, time: isEdit ? Date.now() : work.time };
  keep("current", work, thisTab);
  if (isEdit && work.text.trim() && !keep(`work ${id}`, work)) say("notKept");
}

function changed(): void {
  if (location.hash) dropLink();
  save(true);
  answers.classList.add("stale");
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const text = editor.text;
    const problems = await engine.call("check", text).catch(quietly);
    if (!problems || text !== editor.text) return;
    picture.redraw();
    const update = () => {
      editor.mark(problems);
      return isSlow ? say("outOfDate") : run();
    };
    timer = setTimeout(update, problems.length ? PAUSE_BEFORE_AN_ERROR : 0);
  }, PAUSE);
}

async function run(): Promise<void> {
  const [own, text] = [++runs, editor.text];
  if (engine.isStuck) engine.stop();
  clearTimeout(timer);
  say("");
  answers.ariaBusy = "true";
  answers.classList.add("stale");
  await shelf.restored;
  const files = shelf.for(text);
  const program = { blocks: [{ text, mayFail: false }], files: [...files.keys()], folder: "." };
  const context = { model: () => text, why: engine.why.bind(engine, program, files) };
  const [problems, old] = [[] as Problem[], [...answers.children]];
  const [began, fetched] = [performance.now(), engine.fetched]; // loading is no slowness
  let count = 0;
  try {
    for await (const shown of engine.run(program, files, 0, 0)) {
      if (shown.kind === "ended") continue;
      const [element, before] = [elementOf(shown, context), old[count++]];
      element.classList.add("fresh");
      if (before) before.replaceWith(element);
      else answers.append(element);
      const why = element.querySelector("details");
      const question = (answer?: Element) => answer?.firstChild?.textContent;
      if (why && question(before) === question(element))
        why.open = !!before?.querySelector("[open]");
      if (shown.problem) problems.push(shown.problem);
    }
  } catch (error) {
    if (own !== runs) return quietly(error);
    isSlow = true;
    answers.ariaBusy = "false";
    return say(keyOf(error));
  }
  if (own !== runs) return;
  isSlow = performance.now() - began > LONGEST_RERUN && fetched === engine.fetched;
  for (const left of old.slice(count)) left.remove();
  if (!count) answers.append(make("p", { className: "aside" }, word("noQuestions")));
  for (const element of answers.children) element.classList.remove("fresh");
  answers.ariaBusy = "false";
  followCursor();
  editor.colour();
  shelf.showWritten();
  await picture.redraw();
  if (text !== editor.text) return;
  answers.classList.remove("stale");
  const found = (await engine.call("check", text).catch(quietly)) ?? [];
  const others = found.filter((one) => !problems.some(({ start }) => start === one.start));
  if (text === editor.text) editor.mark([...problems, ...others]);
}

/** A model is opened. A table that the text does not name yet gets a `data` line. */
async function added(file: File): Promise<void> {
  if (/\.causal$/i.test(file.name) && !editor.text.includes(file.name)) {
    dropLink();
    return open({ id: "", text: await file.text() });
  }
  if (!editor.text.includes(file.name)) {
    const isGraph = /\.(dagitty|dot|gv|mmd|mermaid|bif|gml|graphml)$/i.test(file.name);
    const path = JSON.stringify(file.name);
    const lines = isGraph ? `\nimport ${path}\n` : `\ndata ${path}\ndescribe\n`;
    editor.insert(editor.text.length, lines);
  }
  run();
}

async function copyLink(): Promise<void> {
  // Chat programs drop a closing bracket from the end of a link.
  const spelt = (mark: string) => `%${mark.charCodeAt(0).toString(16)}`;
  history.replaceState(
    null,
    "",
    `#code=${encodeURIComponent(editor.text).replace(/[()'*!.]/g, spelt)}`,
  );
  try {
    await navigator.clipboard.writeText(location.href);
    say("linkCopied");
  } catch {
    say("linkInBar");
  }
}

function linked(): Work | undefined {
  if (!location.hash.startsWith("#code=")) return undefined;
  // Unlike decodeURIComponent, this reads a link that was cut short.
  const text = new URLSearchParams(location.hash.slice(1).replace(/[+&]/g, encodeURIComponent));
  return { id: "", text: text.get("code") ?? "" };
}

/** Beside the editor, the answers follow the line that is being typed. */
function followCursor(): void {
  if (!editor.view.hasFocus) return;
  const { doc, selection } = editor.view.state;
  const { number } = doc.lineAt(selection.main.head);
  const isHere = (one: HTMLElement) => JSON.parse(one.dataset.record ?? "{}").line === number;
  const own = [...answers.querySelectorAll("article")].find(isHere);
  if (own && answers.scrollHeight > answers.clientHeight) own.scrollIntoView({ block: "nearest" });
}

const runButton = button(
  "run",
  () => {
    run();
    answers.scrollIntoView(); // on a phone, they are far below
  },
  "run",
);
runButton.title = word("runKeys");
document.documentElement.lang = language;
document.title = `causalang · ${word("playground")}`;
document.body.replaceChildren(
  header(Object.keys(settings.words), () => {
    if (work.text === examples[0]) keep("current", null, thisTab); // it has a translation
    location.reload();
  }),
  make(
    "div",
    { className: "toolbar row" },
    runButton,
    stop,
    menu,
    button("copyLink", copyLink),
    button("downloadModel", () => download("model.causal", editor.text)),
    status,
  ),
  make(
    "main",
    {},
    make("section", { id: "model" }, editor.view.dom, shelf.element),
    picture.element,
    answers,
  ),
);
menu.onfocus = fillMenu;
window.onhashchange = () => open(linked() ?? work);
open(
  linked() ?? kept("current", thisTab) ?? earlierWork()[0] ?? { id: "", text: examples[0] ?? "" },
);
