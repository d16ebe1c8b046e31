// The server renders every view whole. This script submits forms, uploads files and patches the DOM.
//
//   data-live   a form that is sent on every change     data-patch  a link that is followed in place
//   data-slow   a form that shows upload progress       data-poll   a view that is polled
//   data-drop   a form that takes dropped files

const POLL_MILLISECONDS = 250;
const notice = document.querySelector("#notice");
const uploadStatus = document.querySelector("#upload");
const progressBar = uploadStatus.querySelector("progress");

let queue = Promise.resolve();
let pendingCount = 0;
let pollTimer;
/** The version of the settings that this tab last received. Another tab may have changed them since. */
let choices = document.querySelector("main").dataset.choices ?? "";

/** Send requests serially and render only the last response, so that none undoes a later change. */
function enqueueRequest(request) {
  clearTimeout(pollTimer);
  pendingCount += 1;
  document.body.ariaBusy = "true";
  queue = queue.then(async () => {
    try {
      const response = await request();
      const text = await response.text();
      choices = text.match(/<main [^>]*data-choices="([^"]*)"/)?.[1] ?? choices;
      if (!response.ok) showError(text);
      else if (response.status === 204) location.reload();
      else if (pendingCount === 1) renderResponse(text, response);
    } catch {
      showError(document.body.dataset.offline);
    }
    uploadStatus.hidden = true;
    if (--pendingCount === 0) document.body.ariaBusy = "false";
  });
}

function showError(message) {
  notice.querySelector("p").textContent = message;
  notice.hidden = false;
}

function renderResponse(html, response) {
  const oldNode = document.querySelector("main");
  const newNode = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  const isNewView = oldNode.id !== newNode.id;
  if (!newNode.querySelector("dialog")) oldNode.querySelector("dialog")?.close();
  patchNode(oldNode, newNode);
  restoreChoices(document.querySelector("main"));
  history[response.redirected ? "pushState" : "replaceState"](null, "", newNode.dataset.address);
  if (isNewView) document.querySelector("h1").focus();
  activateView();
}

function activateView() {
  document.querySelector("dialog:not([open])")?.showModal();
  const url = document.querySelector("main[data-poll]")?.dataset.address;
  if (url) pollTimer = setTimeout(() => enqueueRequest(() => fetch(url)), POLL_MILLISECONDS);
}

/** Update `oldNode` in place to match `newNode`, so that focus, scrolling, open panels and half-typed text survive. */
function patchNode(oldNode, newNode) {
  if (oldNode.isEqualNode(newNode)) return;
  if (oldNode.nodeName !== newNode.nodeName || oldNode.id !== newNode.id || !(oldNode instanceof Element)) return oldNode.replaceWith(newNode);
  const hasNewValue = oldNode.getAttribute("value") !== newNode.getAttribute("value");
  for (const name of oldNode.getAttributeNames()) {
    if (name !== "open" && !newNode.hasAttribute(name)) oldNode.removeAttribute(name);
  }
  for (const { name, value } of newNode.attributes) {
    if (oldNode.getAttribute(name) !== value) oldNode.setAttribute(name, value);
  }
  const oldChildren = [...oldNode.childNodes];
  const newChildren = [...newNode.childNodes];
  newChildren.forEach((node, index) => (oldChildren[index] ? patchNode(oldChildren[index], node) : oldNode.append(node)));
  oldChildren.slice(newChildren.length).forEach((node) => node.remove());
  if (oldNode.matches("input") && hasNewValue && oldNode !== document.activeElement) oldNode.value = newNode.value;
}

/** Reset the controls to their rendered values, which reverts a choice that was rejected or not confirmed. */
function restoreChoices(main) {
  for (const select of main.querySelectorAll("select")) {
    const selectedIndex = select.querySelector("[selected]")?.index ?? 0;
    if (select.selectedIndex !== selectedIndex) select.selectedIndex = selectedIndex;
  }
  for (const input of main.querySelectorAll("[type=radio], [type=checkbox]")) input.checked = input.defaultChecked;
}

/** Only XMLHttpRequest reports upload progress. */
function uploadFile(file, batch, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `${document.body.dataset.base}/uploads/${batch}?name=${encodeURIComponent(file.name)}`);
    request.upload.onprogress = (event) => onProgress(event.loaded);
    request.onload = () => resolve(new Response(request.responseText || null, { status: request.status }));
    request.onerror = reject;
    request.send(file);
  });
}

function submitForm(form, files, submitter) {
  const fields = new URLSearchParams(new FormData(form, submitter));
  const url = form.getAttribute("action"); // A field named "action" hides the form's own property.
  notice.hidden = true;
  if (form.method === "get") return enqueueRequest(() => fetch(`${url}?${fields}`));
  enqueueRequest(async () => {
    uploadStatus.hidden = !("slow" in form.dataset);
    if (files.length) fields.set("upload", crypto.randomUUID());
    const totalBytes = files.reduce((sum, file) => sum + file.size, 1);
    let sentBytes = 0;
    for (const file of files) {
      const response = await uploadFile(file, fields.get("upload"), (bytes) => (progressBar.value = (sentBytes + bytes) / totalBytes));
      progressBar.removeAttribute("value");
      if (!response.ok) return response;
      sentBytes += file.size;
    }
    fields.set("choices", choices);
    return fetch(url, { method: "POST", body: fields });
  });
}

addEventListener("submit", (event) => {
  event.preventDefault();
  submitForm(event.target, [], event.submitter);
});

addEventListener("change", ({ target }) => {
  if (!target.form?.matches("[data-live]") || target.type === "search") return;
  if (target.type !== "file") return submitForm(target.form, []);
  if (target.files.length) submitForm(target.form, [...target.files]);
  target.value = "";
});

addEventListener("input", ({ target }) => target.type === "search" && submitForm(target.form, []));

addEventListener("click", async (event) => {
  const target = event.target.closest("[data-patch], [data-dismiss], [data-copied]");
  if (!target) return;
  event.preventDefault();
  if ("patch" in target.dataset) {
    const url = target.href;
    enqueueRequest(() => fetch(url));
  } else if ("dismiss" in target.dataset) {
    notice.hidden = true;
  } else {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = target.dataset.copied;
  }
});

// Escape declines a confirmation.
addEventListener("cancel", ({ target }) => target.matches("dialog") && submitForm(target.querySelector("form"), []), true);

// A file that is dropped beside a form must not be opened by the browser in place of the page.
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    event.preventDefault();
    const forms = [...document.querySelectorAll("[data-drop]")];
    const form = forms.length === 1 ? forms[0] : forms.find((candidate) => candidate.contains(event.target));
    forms.forEach((candidate) => candidate.classList.toggle("over", candidate === form && name === "dragover"));
    const files = name === "drop" && form ? [...event.dataTransfer.files] : [];
    if (files.length) submitForm(form, form.querySelector("[multiple]") ? files : files.slice(0, 1));
  });
}

addEventListener("popstate", () => location.hash || location.reload());
activateView();
