interface JumpProps {
  label: string;
  /** A regular expression for what may be typed, and the same in words. */
  pattern: string;
  hint: string;
  onJump: (text: string) => void;
}

/** A box that goes somewhere on Enter. */
export function Jump({ label, pattern, hint, onJump }: JumpProps) {
  const submit = (event: Event) => {
    event.preventDefault();
    onJump((event.target as HTMLFormElement).querySelector('input')!.value.trim());
  };
  return (
    <form class="jump" onSubmit={submit}>
      <input required aria-label={label} placeholder={label} pattern={String.raw`\s*${pattern}\s*`} title={hint} />
    </form>
  );
}
