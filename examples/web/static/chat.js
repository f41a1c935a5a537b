// The page around the log: its controls, its notices, the scrolling and the keyboard's focus.
import { getSettings } from "./api.js";
import { drawLog } from "./log.js";
import { Thread } from "./thread.js";

const MODEL_STORAGE_KEY = "model.v1";
const FOLLOW_DISTANCE = 80; // Within this many pixels of the end, the page scrolls as the thread grows.

const $ = (selector) => document.querySelector(selector);

if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
const thread = new Thread(location.hash.slice(1), { model: () => $("#model").value, onChange: render });
let isWarning = false; // Whether the user is being asked if a message should cancel what waits.

function render() {
  const main = $("main");
  const isAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < FOLLOW_DISTANCE;
  const focused = document.activeElement;

  drawLog($("#log"), thread);
  $("#log").ariaBusy = thread.busy;
  $("#welcome").hidden = thread.messages.length > 0 || thread.busy;
  $("#activity").classList.toggle("busy", thread.busy);
  setText($("#activity"), activity());
  renderFooter();

  // If the control that had the focus has gone, the keyboard would start again from the top of the page.
  const wasHandedOn = ![focused, document.body].includes(document.activeElement);
  if (!focused.checkVisibility() && !wasHandedOn) $("#text").focus();
  if (isAtEnd) scrollToEnd();
}

function renderFooter() {
  const canContinue = !thread.busy && (thread.unfinished || thread.connection === "lost");
  const text = notice(canContinue);
  $("#notice").hidden = !text;
  setText($("#notice p"), text);
  $("#continue").hidden = !canContinue;

  if (!warning()) isWarning = false;
  $("#warning").hidden = !isWarning;
  setText($("#warning p"), warning());

  const canStop = thread.busy && thread.running;
  $("#stop").hidden = !canStop;
  $("#send").hidden = canStop;
  $("#send").ariaDisabled = thread.busy;
}

function activity() {
  if (!thread.busy) return thread.cancelled ? "Stopped." : "";
  return thread.stopping ? "Stopping. What has started will finish." : "Working on a reply";
}

function notice(canContinue) {
  if (thread.connection === "lost") return "Connection lost. Trying to reconnect…";
  if (thread.problem) return thread.problem;
  if (!canContinue) return "";
  if (thread.connection === "restored") return "Connection lost before the reply was finished.";
  return "The reply was not finished.";
}

// Returns what sending a message now would cancel, or "" if nothing.
function warning() {
  if (thread.hasUnaskedDoubt) {
    return "A payment may have gone through. Continue asks you about it. Sending a message cancels that question.";
  }
  if (thread.interrupts.length === 0) return "";
  if (thread.interrupts.every((interrupt) => interrupt.reason === "tool_call")) {
    return "A payment is waiting for approval. A message cannot approve it: sending one cancels it.";
  }
  return "A question above is waiting for your answer. Sending a message cancels the question.";
}

// A screen reader announces a live region each time that it is written to.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function scrollToEnd() {
  $("main").scrollTop = $("main").scrollHeight;
}

function showWarning(show) {
  isWarning = show;
  render();
}

async function send(text) {
  if (thread.busy || !text.trim()) return;
  $("#text").value = "";
  isWarning = false;
  scrollToEnd();
  const wasStored = await thread.say(text);
  if (!wasStored) $("#text").value ||= text;
}

// The second click of a double click, or a held Enter, may land on a control that has just appeared.
function ignoreRepeat(event) {
  const isRepeat = event.type === "click" ? event.detail > 1 : event.repeat && event.key === "Enter";
  if (!isRepeat || !event.target.closest("button, form")) return;
  event.preventDefault();
  event.stopPropagation();
}

function connectControls() {
  addEventListener("click", ignoreRepeat, { capture: true });
  addEventListener("keydown", ignoreRepeat, { capture: true });
  addEventListener("hashchange", () => location.reload());

  $("#composer").onsubmit = (event) => {
    event.preventDefault();
    const text = $("#text").value;
    if (!warning()) {
      send(text);
    } else if (text.trim()) {
      showWarning(true);
    }
  };
  $("#text").oninput = () => showWarning(false); // The warning was about the text as it stood.
  $("footer").onkeydown = (event) => {
    if (event.key === "Escape") showWarning(false);
  };
  $("#keep").onclick = () => showWarning(false);
  $("#send-anyway").onclick = () => send($("#text").value);
  $("#stop").onclick = () => thread.stop();
  $("#continue").onclick = () => thread.continueRun();
  $("#new").onclick = () => {
    location.hash = crypto.randomUUID();
  };
  $("#model").onchange = () => localStorage.setItem(MODEL_STORAGE_KEY, $("#model").value);
  for (const suggestion of document.querySelectorAll("#welcome button")) {
    suggestion.onclick = () => send(suggestion.textContent);
  }
}

async function loadSettings() {
  const settings = await getSettings();
  const lastChoice = localStorage.getItem(MODEL_STORAGE_KEY);
  const options = settings.models.map((name) => new Option(name, name, false, name === lastChoice));
  $("#model").append(...options);
  $("#scripted").hidden = !settings.scripted;
}

async function start() {
  try {
    await loadSettings();
  } catch (error) {
    setText($("#notice p"), `The page could not start. ${error.message}`);
    $("#notice").hidden = false;
    $("#continue").onclick = () => location.reload();
    return;
  }
  await thread.refresh();
  connectControls();
  $("#send").disabled = false;
}

await start();
