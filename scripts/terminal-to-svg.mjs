// Turns `tmux capture-pane -e -p -N` on standard input into an SVG picture. Blocks are drawn as rectangles, so
// that the lanes look the same in any font.
// Usage: node scripts/terminal-to-svg.mjs [dark|light]
import { readFileSync } from 'node:fs';

/** @typedef {{ colour: string, bold: boolean, reverse: boolean, underline: boolean }} Style */
/** @typedef {{ column: number, text: string, width: number, style: Style }} Run */

const CELL = { width: 8.4, height: 18, baseline: 13.5 };
const MARGIN = 12;
const THEME = process.argv[2] === 'light' ? { ink: '#1f2328', paper: '#ffffff' } : { ink: '#e6edf3', paper: '#0d1117' };
const PLAIN = { colour: THEME.ink, bold: false, reverse: false, underline: false };
const BLOCKS = '▁▂▃▄▅▆▇█';
const BASIC = ['#000000', '#cd3131', '#0dbc79', '#c19c00', '#2472c8', '#bc3fbc', '#11a8cd', '#e5e5e5'];

/** @param {number} index one of xterm's 256 colours */
function xtermColour(index) {
  if (index < 16) return BASIC[index % 8];
  const cube = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  const levels = cube.map((level) => (index >= 232 ? 8 + 10 * (index - 232) : level && 55 + 40 * level));
  return `#${levels.map((level) => level.toString(16).padStart(2, '0')).join('')}`;
}

/** @type {Record<number, Partial<Style>>} */
const CHANGES = {
  0: PLAIN,
  1: { bold: true },
  4: { underline: true },
  7: { reverse: true },
  39: { colour: THEME.ink },
  ...Object.fromEntries(BASIC.map((colour, index) => [30 + index, { colour }])),
};

/** @param {Style} style @param {number[]} codes the numbers of one escape sequence */
function restyle(style, codes) {
  if (codes.length === 0) return style;
  if (codes[0] === 38) return restyle({ ...style, colour: xtermColour(codes[2]) }, codes.slice(3));
  return restyle({ ...style, ...CHANGES[codes[0]] }, codes.slice(1));
}

/** @param {string} screen @returns {Run[][]} each line's words, and its runs of one other character */
function parse(screen) {
  let style = PLAIN;
  return screen.replace(/\n$/, '').split('\n').map((line) => {
    const runs = [];
    let column = 0;
    for (const [text, codes] of line.matchAll(/\p{Cc}\[([\d;]*)m|[!-~]+|(.)\2*/gu)) {
      if (codes !== undefined) {
        style = restyle(style, codes.split(';').map(Number));
        continue;
      }
      const width = [...text].length * (/[\u2e80-\ud7a3]/.test(text) ? 2 : 1);
      runs.push({ column, text, width, style });
      column += width;
    }
    return runs;
  });
}

/** @param {number} value */
const round = (value) => Number(value.toFixed(2));

/** @param {Run} run @param {number} row */
function draw({ column, text, width, style }, row) {
  const [x, y, length] = [column * CELL.width, row * CELL.height, width * CELL.width].map(round);
  /** @param {number} height @param {string} fill */
  const bar = (height, fill) => `<path d="M${x} ${y + CELL.height}v-${height}h${length}v${height}z" fill="${fill}"/>`;
  const ink = style.reverse ? THEME.paper : style.colour;
  const behind = (style.reverse ? bar(CELL.height, style.colour) : '') + (style.underline ? bar(1, ink) : '');
  if (text[0] === ' ') return behind;
  if (BLOCKS.includes(text[0])) return behind + bar(((BLOCKS.indexOf(text[0]) + 1) * CELL.height) / 8, ink);
  const escaped = text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  const weight = style.bold ? ' font-weight="bold"' : '';
  return `${behind}<text x="${x}" y="${y + CELL.baseline}" textLength="${length}" fill="${ink}"${weight}>${escaped}</text>`;
}

const lines = parse(readFileSync(0, 'utf8'));
const columns = Math.max(...lines.flat().map((run) => run.column + run.width));
const [width, height] = [round(columns * CELL.width + 2 * MARGIN), lines.length * CELL.height + 2 * MARGIN];
console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<rect width="100%" height="100%" rx="8" fill="${THEME.paper}"/>
<g transform="translate(${MARGIN} ${MARGIN})" shape-rendering="crispEdges" font-size="14" font-family="'DejaVu Sans Mono',Menlo,Consolas,monospace">
${lines.map((runs, row) => runs.map((run) => draw(run, row)).join('')).join('\n')}
</g></svg>`);
