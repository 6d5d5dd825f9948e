// Writes the times of a run as scalesim's files take them.

/** @type {[string, number][]} */
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

/** @param {number} seconds */
function duration(seconds) {
  const parts = UNITS.map(([unit, size], index) => {
    const count = Math.floor((Math.round(seconds) % (UNITS[index - 1]?.[1] ?? Infinity)) / size);
    return count > 0 ? `${count}${unit}` : "";
  });
  return parts.join("") || "0s";
}

/**
 * @param {number} epoch
 * @param {number} at
 */
const date = (epoch, at) => new Date(1000 * Math.round(epoch + at)).toISOString().slice(0, 19);

/**
 * A time on the chart: a date if the scenario has real dates, or else the time since the start.
 * @param {Chart} chart
 * @param {number} at
 */
export const displayTime = ({ epoch }, at) => (epoch === null ? duration(at) : `${date(epoch, at).replace("T", " ")} UTC`);

/**
 * A time on the chart, as a key of the scenario takes it.
 * @param {Chart} chart
 * @param {number} at
 */
export const scenarioTime = ({ epoch }, at) => (epoch === null ? duration(at) : `${date(epoch, at)}Z`);
