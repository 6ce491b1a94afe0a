"use strict";
// Draws each flame graph from its call tree, and zooms and searches them.
{
  /**
   * @typedef {object} Frame
   * @property {number} depth
   * @property {string} name
   * @property {number} cores
   * @property {string} activity
   * @property {number} colour
   * @property {Frame | undefined} caller
   * @property {Frame[]} callees
   */
  const ROW_HEIGHT = 18;
  const NARROWEST_SHARE = 0.002;
  const search = /** @type {HTMLInputElement} */ (document.getElementById("flame-search"));

  /** @type {(graph: HTMLElement) => Frame} */
  const treeOf = (graph) => {
    /** @type {Frame[]} */
    const path = [];
    for (const [depth, name, cores, activity, colour] of JSON.parse(graph.dataset.nodes)) {
      path[depth] = { depth, name, cores, activity, colour, caller: path[depth - 1], callees: [] };
      path[depth - 1]?.callees.push(path[depth]);
    }
    return path[0];
  };

  /** @type {(frame: Frame) => boolean} */
  const matches = (frame) => {
    const wanted = search.value.trim().toLowerCase();
    return wanted !== "" && frame.name.toLowerCase().includes(wanted);
  };

  /** @type {(frame: Frame) => number} */
  const matchedCores = (frame) =>
    matches(frame) ? frame.cores : frame.callees.reduce((sum, callee) => sum + matchedCores(callee), 0);

  /** @type {(share: number) => string} */
  const percent = (share) => `${(share * 100).toFixed(1)}%`;

  for (const graph of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".flame"))) {
    const root = treeOf(graph);
    let focus = root;

    /** @type {(frame: Frame, left: number, width: number) => void} */
    const addBox = (frame, left, width) => {
      const box = graph.appendChild(document.createElement("button"));
      box.textContent = frame.name;
      box.className = `series-${frame.colour}`;
      box.classList.toggle("match", matches(frame));
      box.tabIndex = width > 0.05 ? 0 : -1;
      box.title = `${frame.name}\n${percent(frame.cores / root.cores)} of the toll, mostly ${frame.activity}`;
      Object.assign(box.style, { left: `${left * 100}%`, width: `${width * 100}%`, top: `${frame.depth * ROW_HEIGHT}px` });
      box.onclick = () => {
        focus = frame;
        draw();
      };
    };

    /** @type {(frame: Frame, left: number) => number} Returns the greatest depth drawn. */
    const addTree = (frame, left) => {
      addBox(frame, left, frame.cores / focus.cores);
      let deepest = frame.depth;
      for (const callee of frame.callees) {
        const width = callee.cores / focus.cores;
        if (width >= NARROWEST_SHARE) deepest = Math.max(deepest, addTree(callee, left));
        left += width;
      }
      return deepest;
    };

    /** @type {() => void} */
    const draw = () => {
      graph.replaceChildren();
      for (let caller = focus.caller; caller; caller = caller.caller) addBox(caller, 0, 1);
      graph.style.height = `${(addTree(focus, 0) + 1) * ROW_HEIGHT}px`;
      const isSearching = search.value.trim() !== "";
      graph.classList.toggle("searching", isSearching);
      const share = percent(matchedCores(root) / root.cores);
      graph.parentElement.querySelector(".matched").textContent = isSearching ? `${share} matches` : "";
    };

    search.addEventListener("input", draw);
    draw();
  }
}
