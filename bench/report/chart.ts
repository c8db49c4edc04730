import { formatSeconds } from './markdown.ts';

interface Group {
  title: string;
  /** One duration for each series. */
  seconds: number[];
}

const COLORS = ['#2f74d0', '#9aa4b1', '#e0a030'];
const [WIDTH, LEFT, RIGHT, TOP] = [760, 230, 110, 62];
const [BAR_HEIGHT, GAP] = [14, 14];

/**
 * Draws the durations on one scale. Each bar after a group's first also shows its ratio to the
 * first.
 */
export function drawChart(series: string[], groups: Group[]): string {
  const groupHeight = series.length * BAR_HEIGHT + GAP;
  const height = TOP + groups.length * groupHeight;
  const scale = (WIDTH - LEFT - RIGHT) / Math.max(...groups.flatMap(({ seconds }) => seconds));
  const legend = series.flatMap((name, i) => [
    drawBar(LEFT + 110 * i, 35, BAR_HEIGHT, i),
    drawText(LEFT + 110 * i + BAR_HEIGHT + 6, 35, name),
  ]);
  const bars = groups.flatMap(({ title, seconds }, row) => {
    const top = TOP + row * groupHeight;
    return [
      drawText(LEFT - 10, top + ((series.length - 1) * BAR_HEIGHT) / 2, title, 'text-anchor="end"'),
      ...seconds.flatMap((time, i) => {
        const length = Math.round(time * scale);
        const ratioLabel = i > 0 ? `, ${(time / seconds[0]).toFixed(1)}x` : '';
        return [
          drawBar(LEFT, top + i * BAR_HEIGHT, length, i),
          drawText(
            LEFT + length + 6,
            top + i * BAR_HEIGHT,
            `${formatSeconds(time)} s${ratioLabel}`,
            'font-size="11"',
          ),
        ];
      }),
    ];
  });
  const title = 'Time for a whole Spark query (shorter is better)';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
    drawText(LEFT, 12, title, 'font-weight="600"'),
    ...legend,
    ...bars,
    '</svg>\n',
  ].join('\n');
}

function drawBar(x: number, y: number, length: number, series: number): string {
  return `<rect x="${x}" y="${y}" width="${length}" height="${BAR_HEIGHT - 2}" rx="2" fill="${COLORS[series]}"/>`;
}

function drawText(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x}" y="${y + BAR_HEIGHT - 4}" ${attributes}>${content}</text>`;
}
