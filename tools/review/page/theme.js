// Light and dark. The page follows the system until the user chooses.

const system = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  return (sessionStorage.getItem("theme") ?? (system.matches ? "dark" : "light")) === "dark";
}

function apply() {
  document.documentElement.classList.toggle("dark", isDark());
}

export function toggleTheme() {
  sessionStorage.setItem("theme", isDark() ? "light" : "dark");
  apply();
}

export function startTheme() {
  system.onchange = apply;
  apply();
}
