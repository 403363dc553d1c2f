const $ = (id) => document.getElementById(id);
const GENERATED_NAME = "A generated scan, of no patient";
const GENERATED_PIXEL_MM = 0.15; // makes it a head of about 20 weeks
const LIVE_JPEG_QUALITY = 0.92;

function showError(message) {
  $("error").textContent = message ?? "";
  $("error").hidden = !message;
}

// Runs `work`, and shows its failure. Starting it again, or `cancel()`, abandons the run before.
function latestOnly(work) {
  let controller;
  const cancel = () => controller?.abort();
  async function start() {
    cancel();
    const { signal } = (controller = new AbortController());
    showError();
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) showError(error.message);
    }
  }
  return { start, cancel };
}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The file could not be sent. Is it still there, and is tfsono app still running?");
  });
  if (response.status > 400) throw new Error(`tfsono app failed with status ${response.status}; see its terminal.`);
  return response;
}

async function grade(tab, body, options, signal) {
  const query = new URLSearchParams({ protocol: $("protocol").value, ...options });
  const headers = { "Content-Type": "application/octet-stream" };
  const answer = await (await ask(`/${tab}?${query}`, { method: "POST", headers, body, signal })).json();
  showError(answer.error);
  return answer;
}

// The file tab.

let file;
const grading = latestOnly(async (signal) => {
  if (!file) return;
  const limit = Number(document.body.dataset.maxUploadBytes);
  let html = "";
  $("name").textContent = `Grading ${file.name} ...`;
  $("result").ariaBusy = "true";
  try {
    if (file.size > limit) throw new Error(`${file.name}: too large; the limit is ${limit / 1e9} GB`);
    ({ html } = await grade("file", file, { name: file.name, pixel_size_mm: $("pixel-size").value }, signal));
  } finally {
    if (!signal.aborted) {
      $("name").textContent = html.trim() && file.name;
      $("result").innerHTML = html;
      $("result").ariaBusy = "false";
    }
  }
});

function choose(files, pixelSizeMm = "") {
  if (files.length > 1) return showError("Drop one file at a time. To grade many, run: tfsono assess head FOLDER");
  if (!files.length) return;
  [file] = files;
  $("pixel-size").value = pixelSizeMm; // never the scale of the file before
  showTab("file");
  grading.start();
}

$("upload").onchange = ({ target }) => {
  choose([...target.files]);
  target.value = ""; // so that the same file can be chosen again
};
$("generated").onclick = latestOnly(async () => {
  choose([new File([await (await ask("/generated.png")).blob()], GENERATED_NAME)], GENERATED_PIXEL_MM);
}).start;
$("pixel-size").onchange = grading.start;
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  choose([...event.dataTransfer.files]);
};

// The live tab. The camera's own picture is never shown: a scanner's screen carries the patient's name.

let bestRank = null;

function forgetBest() {
  bestRank = null;
  $("best").replaceChildren();
}

function outranks(rank, other) {
  const place = rank.findIndex((value, index) => value !== other?.[index]);
  return !other || rank[place] > other[place];
}

async function listCameras(track) {
  const devices = await navigator.mediaDevices.enumerateDevices();
  const cameras = devices.filter(({ kind }) => kind === "videoinput");
  $("camera").replaceChildren(...cameras.map(({ label, deviceId }) => new Option(label, deviceId)));
  $("camera").value = track.getSettings().deviceId;
}

async function follow(stream, signal) {
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true });
  await video.play();
  const started = performance.now();
  for (let frames = 1; stream.active; frames++) {
    const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
    canvas.getContext("2d").drawImage(video, 0, 0);
    const picture = await canvas.convertToBlob({ type: "image/jpeg", quality: LIVE_JPEG_QUALITY });
    const protocol = $("protocol").value;
    const { html, rank } = await grade("live", picture, { name: "the camera" }, signal);
    $("now").innerHTML = html;
    $("rate").textContent = `${frames} frames, ${((1000 * frames) / (performance.now() - started)).toFixed(1)} a second`;
    if (rank && protocol === $("protocol").value && outranks(rank, bestRank)) {
      bestRank = rank;
      $("best").innerHTML = html;
    }
  }
  throw new Error("The camera has stopped.");
}

function showRunning(isRunning) {
  $("start").disabled = isRunning;
  $("stop").disabled = !isRunning;
}

const watching = latestOnly(async (signal) => {
  let stream;
  showRunning(true);
  try {
    const deviceId = $("camera").value ? { exact: $("camera").value } : undefined;
    // Unless asked for more, a browser scales a frame grabber's picture down to 640x480.
    const video = { deviceId, width: { ideal: 1920 }, resizeMode: "none" };
    stream = await navigator.mediaDevices.getUserMedia({ video }).catch((error) => {
      throw new Error(`The camera could not be opened: ${error.message}`);
    });
    await listCameras(stream.getVideoTracks()[0]);
    await follow(stream, signal);
  } finally {
    for (const track of stream?.getTracks() ?? []) track.stop();
    if (!signal.aborted) showRunning(false);
  }
});

function stopWatching() {
  watching.cancel();
  showRunning(false);
}

$("start").onclick = watching.start;
$("stop").onclick = stopWatching;
$("camera").onchange = () => $("start").disabled && watching.start();
$("forget").onclick = forgetBest;

// Both tabs.

function showTab(shown) {
  for (const tab of ["file", "live"]) {
    $(tab).hidden = tab !== shown;
    $(`${tab}-tab`).ariaSelected = String(tab === shown);
  }
  if (shown !== "live") stopWatching();
  showError();
}

for (const tab of ["file", "live"]) $(`${tab}-tab`).onclick = () => showTab(tab);
$("protocol").onchange = () => {
  forgetBest();
  grading.start();
};
