// Runs in a page that frames the HTML report, and replaces that page with what each frame laid out.

function measure({ contentDocument: page, contentWindow: view }) {
  const all = (selector, within = page) => [...within.querySelectorAll(selector)];
  const box = (element) => element.getBoundingClientRect();
  const isInSight = (label) => box(label).top < box(label.parentElement).bottom - 1;
  const linesOf = (cell) => {
    const range = page.createRange();
    range.selectNodeContents(cell);
    return range.getClientRects().length;
  };
  const press = (label, within) =>
    all('button', within).filter((button) => button.textContent === label && !button.hidden).map((button) => button.click());

  const seen = {
    foreign: all('script:not(:last-child), img, link, iframe, object, [src], [href]:not([href^="#"]), [onerror]').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    cutLabels: all('.box span').filter((label) => isInSight(label) && box(label).right > box(label.parentElement).right + 1).length,
    brokenFigures: all('td.r').filter((cell) => linesOf(cell) > 1).length,
    smallestType: Math.min(...all('td, p, .box, .axis span').map((text) => parseFloat(view.getComputedStyle(text).fontSize))),
    timelines: all('.timeline').length,
    titles: all('section h3').map((title) => title.textContent),
    own: all('#finding-1 .box.own').map((own) => [...own.children].filter(isInSight).map((label) => label.textContent)),
    stack: page.querySelector('pre').textContent,
    marks: all('.marks a').map((mark) => ({
      cause: /: (?:stall|spell) of [^:]*: ([a-z-]+)/.exec(mark.title)[1],
      leadsTo: page.querySelector(`${mark.hash} h3`).textContent.split(' ')[1],
    })),
    clock: all('span', page.querySelector('.axis')).filter((label) => label.offsetParent)
      .map((label) => ({ text: label.textContent.trim(), place: label.offsetLeft / label.parentElement.offsetWidth })),
  };

  const prices = all('.box.own').find((own) => own.title.startsWith('formatPrices'));
  const share = () => box(prices).width / box(prices.closest('.flame')).width;
  seen.zoom = { before: share() };
  prices.click();
  seen.zoom.during = share();
  press('Zoom out');
  seen.zoom.after = share();
  seen.copied = press('Copy the stack', page.querySelector('section')).length ? view.getSelection().toString() : null;
  return seen;
}

addEventListener('load', () => {
  document.body.textContent = `SEEN${JSON.stringify([...document.querySelectorAll('iframe')].map(measure))}SEEN`;
});
