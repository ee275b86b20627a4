// Pan, zoom and search on a drawn graph, by mouse, touch and keyboard.

const [MIN_SCALE, MAX_SCALE, READABLE_SCALE, MARGIN] = [0.04, 2.5, 0.7, 28];
const PANS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

class Canvas {
  constructor(svg) {
    this.svg = svg;
    this.scene = svg.querySelector(".scene");
    this.pointers = new Map();
    this.fit(READABLE_SCALE);
    // A graph too large to be read whole opens on what matters most, not on an empty corner.
    this.reveal([".chosen", ".node.bad", ".node.late", ".node"].map((s) => svg.querySelector(s)).find(Boolean));
    svg.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    svg.addEventListener("pointerdown", (event) => this.press(event));
    svg.addEventListener("dragstart", (event) => event.preventDefault());
    svg.addEventListener("click", (event) => this.travel > 5 && event.detail && event.preventDefault());
    svg.addEventListener("keydown", (event) => this.key(event));
    svg.addEventListener("focusin", ({ target }) => target.matches("a:focus-visible") && this.reveal(target));
    svg.addEventListener("pointerover", ({ target }) => this.light(target.closest(".node")));
    addEventListener("pointermove", (event) => this.drag(event));
    for (const name of ["pointerup", "pointercancel"]) {
      addEventListener(name, (event) => this.pointers.delete(event.pointerId));
    }
    svg.parentNode.querySelector(".zoom").addEventListener("click", ({ target }) => {
      this.key({ key: target.dataset.press, preventDefault() {} });
    });
  }

  move(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  fit(least = MIN_SCALE) {
    const frame = this.svg.getBoundingClientRect();
    const { width, height } = this.svg.dataset;
    const whole = Math.min((frame.width - 2 * MARGIN) / width, (frame.height - 2 * MARGIN) / height);
    // Slightly small and whole reads better than cut off.
    const scale = whole < least * 0.8 ? least : Math.min(whole, 1.1);
    const centred = (room, size) => Math.max(MARGIN, (room - size * scale) / 2);
    this.move(centred(frame.width, width), centred(frame.height, height), scale);
  }

  zoom(factor, at) {
    const frame = this.svg.getBoundingClientRect();
    const x = at ? at.clientX - frame.left : frame.width / 2;
    const y = at ? at.clientY - frame.top : frame.height / 2;
    const scale = Math.min(MAX_SCALE, Math.max(MIN_SCALE, this.scale * factor));
    const ratio = scale / this.scale;
    this.move(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  reveal(node) {
    const [frame, box] = [this.svg, node].map((each) => each.getBoundingClientRect());
    const inside = box.left > frame.left && box.right < frame.right && box.top > frame.top && box.bottom < frame.bottom;
    if (inside) return;
    const shift = (from, size) => frame[from] + frame[size] / 2 - box[from] - box[size] / 2;
    this.move(this.x + shift("left", "width"), this.y + shift("top", "height"));
  }

  wheel(event) {
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.0015)), event);
  }

  press(event) {
    if (event.button !== 0) return;
    this.travel = 0;
    this.pointers.set(event.pointerId, event);
  }

  drag(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    this.pointers.set(event.pointerId, event);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.travel += apart(event, before);
    const other = [...this.pointers.values()].find((each) => each !== event);
    if (other) this.zoom(apart(event, other) / (apart(before, other) || 1), other);
    else this.move(this.x + event.clientX - before.clientX, this.y + event.clientY - before.clientY);
  }

  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const pan = PANS[event.key];
    if (pan) this.move(this.x + pan[0], this.y + pan[1]);
    else if (event.key === "+" || event.key === "=") this.zoom(1.25);
    else if (event.key === "-") this.zoom(0.8);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }

  light(node) {
    const key = (node ?? this.svg.querySelector(".chosen"))?.dataset.key;
    for (const edge of this.svg.querySelectorAll(".edge")) {
      edge.classList.toggle("lit", edge.dataset.from === key || edge.dataset.to === key);
    }
  }

  mark(text) {
    const nodes = [...this.svg.querySelectorAll(".node")];
    const matches = (node) => (node.ariaLabel ?? "").toLowerCase().includes(text.trim().toLowerCase());
    for (const node of nodes) node.classList.toggle("dimmed", !matches(node));
    return text ? nodes.find(matches) : null;
  }
}

let canvas = null;

export function attachCanvas() {
  const svg = document.querySelector(".canvas > svg");
  if (!svg) return;
  const search = document.querySelector("#graph-search");
  if (canvas?.svg !== svg) canvas = new Canvas(svg);
  canvas.light(null);
  if (!search) return;
  canvas.mark(search.value);
  search.oninput = () => {
    const first = canvas.mark(search.value);
    if (first) canvas.reveal(first);
  };
}
