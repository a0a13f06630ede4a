"use strict";
const $ = (selector) => document.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const HINT = "For any other answer, click the detections (or Shift and their numbers), then press Enter.";
let annotator = history.state; // It outlasts a reload, and unlike storage is never denied to a notebook's frame.
let question = null;
let picked = new Set();
let contradicted = null; // The answer that was refused, which can be insisted on.
let busy = false;

function say(text, isError = false) {
  $("#message").textContent = text;
  $("#message").classList.toggle("error", isError);
}

// Keys pressed while a request is under way are dropped: they would answer a question not yet seen.
async function call(action, body = {}) {
  if (busy) return;
  busy = true;
  contradicted = null;
  try {
    const response = await fetch(`api/${action}?token=${encodeURIComponent(token)}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ annotator, ...body }),
    });
    const reply = await response.json();
    if (response.status === 409) {
      contradicted = body;
      say(`Not saved: ${reply.detail}. Press I to insist, or give another answer.`, true);
    } else if (!response.ok) {
      say(`Not done: ${reply.detail}`, true);
    } else {
      show(reply);
    }
  } catch {
    say("The review does not answer. Everything that was acknowledged is saved; start it again to go on.", true);
  } finally {
    busy = false;
  }
}

function show({ message, progress, question: next, html }) {
  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  question = next;
  picked = new Set();
  if (question) $("main").innerHTML = html;
  else $("main").textContent = "There are no more questions for you.";
  $("#progress").textContent = [
    `${count(progress.answers, "answer")}, ${count(progress.corrections, "correction")}`,
    `${count(progress.confirmed_links, "link")} confirmed, ${progress.presumed_links.toLocaleString("en")} presumed`,
    `about ${count(Math.round(progress.errors_left), "error")} left`,
    ...(progress.disputes ? [`${progress.disputes} in dispute`] : []),
  ].join(" · ");
  $("progress").value = progress.corrections / (progress.corrections + progress.errors_left / 2 || 1);
  say(message || HINT);
}

function answer(partners) {
  if (question) call("answer", { ...question, partners });
}

function pick(id) {
  if (!picked.delete(id)) picked.add(id);
  for (const mark of document.querySelectorAll("[data-id]")) {
    mark.classList.toggle("picked", picked.has(mark.dataset.id));
  }
  say(picked.size ? `Press Enter to link to id ${[...picked].join(" and ")}, or Escape to clear.` : HINT);
}

function press(key, shift = false) {
  const choice = [...document.querySelectorAll("[data-partners]")].find((button) => button.dataset.key === key);
  if (key === "enter" && picked.size) answer([...picked]);
  else if (choice && shift) pick(JSON.parse(choice.dataset.partners)[0]);
  else if (choice) answer(JSON.parse(choice.dataset.partners));
  else if (key === "escape") [...picked].forEach(pick);
  else if (key === "i" && contradicted) call("answer", { ...contradicted, insist: true });
  else if (key === "s" && question) call("skip", question);
  else if (key === "u") call("undo");
  else if (key === "x") call("export");
  else return false;
  return true;
}

function enter() {
  $("#login").hidden = Boolean(annotator);
  $("header").hidden = $("main").hidden = !annotator;
  $("#who").textContent = annotator;
  if (annotator) call("next");
  else $("#name").focus();
}

addEventListener("keydown", (event) => {
  if (!annotator || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const digit = /^Digit(\d)$/.exec(event.code)?.[1];
  if (press(digit ?? event.key.toLowerCase(), Boolean(digit) && event.shiftKey)) event.preventDefault();
});
addEventListener("click", ({ target }) => {
  const button = target.closest("[data-key]");
  const mark = target.closest("[data-id]");
  if (button) press(button.dataset.key);
  else if (mark) pick(mark.dataset.id);
});
$("#who").addEventListener("click", () => {
  annotator = null;
  enter();
});
$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  annotator = $("#name").value.trim();
  history.replaceState(annotator, "");
  enter();
});
enter();
