// The server writes times in UTC. Here they become local, or relative, as each asks.

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const two = (number) => String(number).padStart(2, "0");

function absolute(moment) {
  if (document.documentElement.dataset.zone === "utc") {
    return `${moment.toISOString().slice(0, 19).replace("T", " ")} UTC`;
  }
  const day = [moment.getFullYear(), two(moment.getMonth() + 1), two(moment.getDate())];
  const time = [moment.getHours(), moment.getMinutes(), moment.getSeconds()].map(two);
  return `${day.join("-")} ${time.join(":")}`;
}

function relative(moment) {
  const seconds = (Date.now() - moment) / 1000;
  if (Math.abs(seconds) < 5) return "just now";
  const [size, unit] = UNITS.find(([size]) => Math.abs(seconds) >= size * (size > 60 ? 2 : 1));
  const amount = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}

export function showTimes(root) {
  for (const element of root.querySelectorAll("time[datetime]")) {
    const moment = new Date(element.dateTime);
    const text = "relative" in element.dataset ? relative(moment) : absolute(moment);
    if (element.textContent !== text) element.textContent = text;
    element.title = "relative" in element.dataset ? absolute(moment) : element.dateTime;
  }
}
