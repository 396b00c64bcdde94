// When each GPU ran what. It is drawn on canvases, since there can be 75,000 bars.

function timelinePanel() {
  const tracks = timelineTracks();
  const end = tracks.reduce((latest, track) => Math.max(latest, track.end), 0.001);
  const tip = h("div.tip", { hidden: true });
  const ticks = axisTicks(end).map((at) => h("span", { style: `left: ${(100 * at) / end}%` }, duration(at)));
  const rows = tracks.map((track, at) => [
    data.merged && track.run !== tracks[at - 1]?.run && h("h3", runs[track.run].label),
    h("div.track",
      h("span.device", track.label, h("small", track.detail)),
      trackCanvas(track, end, tip),
      h("span.time", `${percent(track.busy, end)} busy`)),
  ]);
  return h("div.list.timeline", h("div.track", h("span"), h("div.axis", ticks)), rows, tip);
}

// One track per GPU of each run, idle ones too, and one for tests without a GPU.
// Time counts from each run's first test.
function timelineTracks() {
  const perRun = runs.map((run) => new Map(run.gpus.map((_, gpu) => [gpu, []])));
  const first = runs.map(() => Infinity);
  for (const test of tests) {
    for (const { state, start, seconds, gpus } of attemptsOf(test)) {
      first[test.run] = Math.min(first[test.run], start);
      for (const gpu of gpus.length > 0 ? gpus : [Infinity]) {
        if (!perRun[test.run].has(gpu)) perRun[test.run].set(gpu, []);
        perRun[test.run].get(gpu).push({ test, state, start, seconds });
      }
    }
  }
  return perRun.flatMap((devices, run) =>
    [...devices].sort(([a], [b]) => a - b).map(([gpu, bars]) => {
      for (const bar of bars) bar.start -= first[run];
      const label = gpu === Infinity ? "Not pinned" : `GPU ${gpu}`;
      return { run, label, detail: runs[run].gpus[gpu]?.arch, bars, ...stack(bars) };
    }));
}

// Gives bars that overlap different levels.
function stack(bars) {
  const MOST_LEVELS = 32;
  const ROUNDING = 0.002;
  const ends = [];
  let [busy, end] = [0, 0];
  for (const bar of bars.sort((a, b) => a.start - b.start)) {
    const stop = bar.start + bar.seconds;
    const free = ends.findIndex((taken) => taken <= bar.start + ROUNDING);
    bar.level = free >= 0 ? free : Math.min(ends.length, MOST_LEVELS - 1);
    ends[bar.level] = stop;
    busy += Math.max(0, stop - Math.max(end, bar.start));
    end = Math.max(end, stop);
  }
  return { levels: Math.max(ends.length, 1), busy, end };
}

function axisTicks(end) {
  const steps = [0.001, 0.01, 0.05, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200];
  const step = steps.find((size) => end / size <= 8) ?? end / 8;
  return Array.from({ length: Math.ceil((0.95 * end) / step) }, (_, at) => at * step);
}

function trackCanvas(track, end, tip) {
  const levelHeight = Math.max(5, Math.floor(26 / track.levels));
  const canvas = h("canvas", { style: `height: ${levelHeight * track.levels}px` });
  const draw = () => drawTrack(canvas, track.bars, end, levelHeight);
  new ResizeObserver(draw).observe(canvas);
  document.addEventListener("theme", draw);

  // A failure wins over the passes that share its pixels.
  function barAt({ offsetX, offsetY }) {
    const [time, slack] = [offsetX, 2].map((pixels) => (pixels * end) / canvas.clientWidth);
    const near = track.bars.filter((bar) =>
      bar.level === Math.floor(offsetY / levelHeight) &&
      bar.start - slack <= time && time <= bar.start + bar.seconds + slack);
    return near.find(isBad) ?? near[0];
  }
  canvas.onmousemove = (event) => {
    const bar = barAt(event);
    tip.hidden = !bar;
    if (!bar) return;
    tip.replaceChildren(badge(bar.state), h("span.name", bar.test.name), h("span.time", duration(bar.seconds)));
    tip.style.left = `${Math.max(0, Math.min(event.clientX, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${event.clientY + 18}px`;
  };
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onclick = (event) => barAt(event) && showTest(barAt(event).test);
  return canvas;
}

function drawTrack(canvas, bars, end, levelHeight) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  // Failures go on top, and stay visible however short they were.
  for (const tone of ["skip", "good", "warn", "bad"]) {
    const [narrowest, opacity] = tone === "warn" || tone === "bad" ? [3, 1] : [0.5, 0.55];
    pen.globalAlpha = opacity;
    canvas.className = tone;
    pen.fillStyle = getComputedStyle(canvas).color;
    for (const bar of bars.filter(({ state }) => STATES[state].tone === tone)) {
      const length = (bar.seconds * width) / end;
      const drawn = Math.max(length > 4 ? length - 1 : length, narrowest);
      pen.fillRect(Math.min((bar.start * width) / end, width - drawn), bar.level * levelHeight, drawn, levelHeight - 1);
    }
  }
}
