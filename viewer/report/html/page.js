// What the HTML report gains where scripts run: flame graphs that zoom, and a button that copies a stack.

/**
 * @param {string} label
 * @param {(button: HTMLButtonElement) => void} act
 */
function makeButton(label, act) {
  const button = document.createElement('button');
  button.textContent = label;
  button.addEventListener('click', () => act(button));
  return button;
}

/**
 * Gives one call the whole width, or with null shows them all.
 * @param {Element} flame
 * @param {Element | null} chosen
 */
function zoom(flame, chosen) {
  for (const call of flame.querySelectorAll('.opened, .aside')) call.classList.remove('opened', 'aside');
  for (let call = chosen; call && call !== flame; call = call.parentElement)
    for (const sibling of call.parentElement?.querySelectorAll(':scope > .call') ?? [])
      sibling.classList.add(sibling === call ? 'opened' : 'aside');
}

/** @param {HTMLElement} flame */
function makeZoomable(flame) {
  const hint = 'Click a box to zoom in on it.';
  const caption = document.createElement('span');
  const line = document.createElement('p');
  /** @param {HTMLElement | null} box */
  const choose = (box) => {
    zoom(flame, box && box.parentElement);
    caption.textContent = box ? ` ${box.title}` : hint;
    reset.hidden = !box;
  };
  const reset = makeButton('Zoom out', () => choose(null));
  line.className = 'chosen faint';
  line.append(reset, caption);
  flame.before(line);
  choose(null);
  for (const box of /** @type {NodeListOf<HTMLElement>} */ (flame.querySelectorAll('.box'))) {
    box.tabIndex = 0;
    box.addEventListener('click', () => choose(box));
    box.addEventListener('keydown', ({ key }) => {
      if (key === 'Enter' || key === 'Escape') choose(key === 'Enter' ? box : null);
    });
  }
}

/** @param {HTMLElement} stack */
function makeCopiable(stack) {
  // The clipboard's newer interface is missing from a page that is served over plain HTTP.
  const copy = makeButton('Copy the stack', (button) => {
    getSelection()?.selectAllChildren(stack);
    button.textContent = document.execCommand('copy') ? 'Copied' : 'Selected: copy it with your keyboard';
  });
  stack.after(copy);
}

for (const flame of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('.flame'))) makeZoomable(flame);
for (const stack of document.querySelectorAll('pre')) makeCopiable(stack);
