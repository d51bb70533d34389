import { useLayoutEffect, useState } from 'preact/hooks';

const STORAGE_KEY = 'flexiq-theme';

/** Follows the system until it is pressed. */
export function ThemeSwitch() {
  const [chosen, setChosen] = useState(() => localStorage.getItem(STORAGE_KEY));
  useLayoutEffect(() => void (document.documentElement.style.colorScheme = chosen ?? ''), [chosen]);
  const toggle = () => {
    const dark = chosen ? chosen === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
    const next = dark ? 'light' : 'dark';
    localStorage.setItem(STORAGE_KEY, next);
    setChosen(next);
  };
  return (
    <button class="quiet" onClick={toggle} aria-label="Switch between light and dark" title="Light or dark">
      <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
      </svg>
    </button>
  );
}
