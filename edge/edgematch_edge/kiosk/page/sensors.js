// The three ways to give a sample. Each has open, clear, close and take, which returns the
// sample's file in base64; and calls `ready` with whether there is anything to take.

const MAX_POINTS = 15000;
const MAX_PIN = 16;
const FRAMES = 5;
const FRAME_MS = 80;
const PICTURE_HEIGHT = 640;

export class Pad {
  prompt = "Sign on the line";
  action = "Done";
  #points = [];
  #pointer = null;
  #byPen = false;

  constructor(element, ready) {
    Object.assign(this, { element, ready, canvas: element.querySelector("canvas") });
    this.canvas.onpointerdown = (event) => this.#begin(event);
    this.canvas.onpointermove = (event) => this.#move(event);
    this.canvas.onlostpointercapture = (event) => {
      if (event.pointerId === this.#pointer) this.#pointer = null;
    };
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    new ResizeObserver(() => this.#resize()).observe(this.canvas);
  }

  open() { this.clear(); }
  close() { this.clear(); }

  clear() {
    this.#points = [];
    this.#pointer = null;
    this.#byPen = false;
    this.canvas.getContext("2d").clearRect(0, 0, this.canvas.width, this.canvas.height);
    this.ready(false);
  }

  take() {
    const start = this.#points[0].time;
    const rows = this.#points.map(({ x, y, time, pressure, down }) =>
      [x.toFixed(2), y.toFixed(2), (time - start).toFixed(2), pressure.toFixed(4), +down].join());
    this.clear();
    return btoa(["x,y,time_ms,pressure,pen_down", ...rows, ""].join("\n"));
  }

  #begin(event) {
    // A hand rests on the glass before the pen lands, and while it writes.
    const pen = event.pointerType === "pen";
    if (pen && !this.#byPen) this.clear();
    if (this.#pointer !== null || event.button !== 0 || (this.#byPen && !pen)) return;
    this.#byPen = pen;
    this.#pointer = event.pointerId;
    this.canvas.setPointerCapture(event.pointerId);
    this.#add([event], false);
    this.ready(true);
  }

  #move(event) {
    if (event.pointerId !== this.#pointer) return;
    // A browser sends one event a frame, with the points in between inside it.
    const between = event.getCoalescedEvents?.() ?? [];
    this.#add(between.length ? between : [event], true);
  }

  #add(events, down) {
    const { left, top } = this.canvas.getBoundingClientRect();
    for (const { clientX, clientY, timeStamp, pressure } of events) {
      if (this.#points.length === MAX_POINTS) return;
      this.#draw(this.#points.push({ x: clientX - left, y: clientY - top, time: timeStamp, pressure, down }) - 1);
    }
  }

  // From the middle of one step to the middle of the next, so that a fast stroke has no corners.
  #draw(index) {
    const point = this.#points[index];
    const last = point.down ? this.#points[index - 1] : point;
    const before = last.down ? this.#points[index - 2] : last;
    const ink = this.canvas.getContext("2d");
    ink.lineWidth = 1.5 + 3 * (point.pressure || 0.5);
    ink.beginPath();
    ink.moveTo((before.x + last.x) / 2, (before.y + last.y) / 2 + 0.01);
    ink.quadraticCurveTo(last.x, last.y, (last.x + point.x) / 2, (last.y + point.y) / 2);
    ink.stroke();
  }

  #resize() {
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    const ink = this.canvas.getContext("2d");
    ink.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(ink, { lineCap: "round", strokeStyle: getComputedStyle(this.canvas).color });
    this.#points.forEach((_, index) => this.#draw(index));
  }
}

export class Camera {
  prompt = "Look into the camera";
  action = "Take picture";
  #opening = null;

  constructor(element, ready) {
    Object.assign(this, { element, ready, video: element.querySelector("video") });
  }

  async open() {
    const video = { facingMode: "user", width: { ideal: 1280 }, height: { ideal: 720 } };
    const opening = (this.#opening ??= navigator.mediaDevices.getUserMedia({ video }));
    try {
      const stream = await opening;
      if (opening !== this.#opening) return;
      if (this.video.srcObject !== stream) this.video.srcObject = stream;
      await this.video.play();
      this.ready(true);
    } catch {
      if (opening !== this.#opening) return;
      this.close();
      throw new Error("The camera cannot be used. Is it allowed in the browser?");
    }
  }

  close() {
    this.#opening?.then((stream) => stream.getTracks().forEach((track) => track.stop()), () => {});
    this.#opening = this.video.srcObject = null;
  }

  // The sharpest of a few frames, since the tap on the screen shakes a tablet.
  async take() {
    let best = { sharpness: -1 };
    for (let count = 0; count < FRAMES && this.video.videoHeight; count++) {
      const picture = this.#frame();
      const sharpness = sharpnessOf(picture);
      if (sharpness > best.sharpness) best = { sharpness, picture };
      await new Promise((resolve) => setTimeout(resolve, FRAME_MS));
    }
    return best.picture?.toDataURL("image/jpeg", 0.92).split(",")[1] ?? "";
  }

  // Only what the person sees in the frame, which leaves bystanders out.
  #frame() {
    const { videoWidth, videoHeight } = this.video;
    const height = Math.min(videoHeight, (videoWidth * 4) / 3);
    const width = (height * 3) / 4;
    const picture = blank(Math.min(height, PICTURE_HEIGHT));
    const corner = [(videoWidth - width) / 2, (videoHeight - height) / 2];
    picture.getContext("2d").drawImage(this.video, ...corner, width, height, 0, 0, picture.width, picture.height);
    return picture;
  }
}

function blank(height) {
  return Object.assign(document.createElement("canvas"), { width: (height * 3) / 4, height });
}

function sharpnessOf(picture) {
  const small = blank(160);
  const context = small.getContext("2d");
  context.drawImage(picture, 0, 0, small.width, small.height);
  const { data } = context.getImageData(0, 0, small.width, small.height);
  const row = 4 * small.width;
  let sum = 0;
  for (let green = row + 1; green < data.length; green += 4) {
    sum += (data[green] - data[green - 4]) ** 2 + (data[green] - data[green - row]) ** 2;
  }
  return sum;
}

// Not an input field, which a browser would offer to remember.
export class Keypad {
  prompt = "Enter your PIN";
  action = "Done";
  #digits = "";

  constructor(element, ready) {
    Object.assign(this, { element, ready });
    for (const key of element.querySelectorAll("button")) {
      key.onclick = () => this.#press(key.matches(".erase") ? "Backspace" : key.textContent);
    }
    addEventListener("keydown", (event) => element.hidden || this.#press(event.key));
  }

  open() { this.clear(); }
  close() { this.clear(); }
  clear() { this.#set(""); }

  take() {
    const digits = this.#digits;
    this.clear();
    return btoa(digits);
  }

  #press(key) {
    if (key === "Backspace") this.#set(this.#digits.slice(0, -1));
    else if (/^\d$/.test(key)) this.#set((this.#digits + key).slice(0, MAX_PIN));
  }

  #set(digits) {
    this.#digits = digits;
    this.element.querySelector("output").textContent = "•".repeat(digits.length);
    this.ready(digits !== "");
  }
}
