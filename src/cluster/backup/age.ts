/** How `status` gives the age of a backup, such as `3 hours`. */
export function age(seconds: number): string {
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.max(0, Math.floor(seconds / unit)));
  return seconds < 7200 ? `${minutes} min` : seconds < 172_800 ? `${hours} hours` : `${days} days`;
}
