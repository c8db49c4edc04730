import type { Progress } from '../../client/index.ts';

const BAR_WIDTH = 24;
/** Less than this is done before a bar could be read. */
const MIN_PROGRESS_BYTES = 2 ** 20;
let isStatusVisible = false;

/** Replaces the status line with `text`. It does nothing unless stderr is a terminal. */
export function showStatus(text: string): void {
  const { stderr } = process;
  if (!stderr.isTTY) return;
  stderr.write(`\r\x1b[K${text.slice(0, (stderr.columns || 80) - 1)}`);
  isStatusVisible = text !== '';
}

export function clearStatus(): void {
  if (isStatusVisible) showStatus('');
}

export function showProgress({ completedTasks, totalTasks, bytesRead }: Progress): void {
  if (totalTasks === 0) return;
  const bytesReadText = bytesRead > 0 ? `, ${(bytesRead / 1e6).toFixed(1)} MB read` : '';
  showStatus(
    `${formatBar(completedTasks / totalTasks)} ${completedTasks}/${totalTasks} tasks${bytesReadText}`,
  );
}

/** Shows a bar until `doneBytes` reaches `totalBytes`. */
export function showByteProgress(label: string, doneBytes: number, totalBytes: number): void {
  if (totalBytes < MIN_PROGRESS_BYTES || doneBytes >= totalBytes) return clearStatus();
  showStatus(
    `${formatBar(doneBytes / totalBytes)} ${formatSize(doneBytes)} of ${formatSize(totalBytes)}, ${label}`,
  );
}

export function formatSize(byteCount: number): string {
  if (byteCount < 1e3) return `${byteCount} B`;
  return byteCount < 1e6
    ? `${(byteCount / 1e3).toFixed(1)} kB`
    : `${(byteCount / 1e6).toFixed(1)} MB`;
}

function formatBar(fraction: number): string {
  return '█'.repeat(Math.floor(BAR_WIDTH * Math.min(fraction, 1))).padEnd(BAR_WIDTH, '░');
}
