// Loaded before the first paint, so that a chosen theme never flashes.
for (const name of ["theme", "zone"]) {
  try {
    const value = localStorage.getItem(`headwater.${name}`);
    if (value) document.documentElement.dataset[name] = value;
  } catch {
    // Storage is switched off: the defaults hold.
  }
}
